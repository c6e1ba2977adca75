HOST = "localhost"
PORT = 8080
TIMEOUT = 30
