import settings

print(f"Connecting to {settings.HOST}:{settings.PORT}, for up to {settings.TIMEOUT} seconds.")
