"""Prints the time in a city that has a time zone named after it."""

import sys
import unicodedata
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

city = sys.argv[1]
plain = unicodedata.normalize("NFKD", city).encode("ascii", "ignore").decode()
wanted = "_".join(plain.partition(",")[0].lower().split())
zones = [zone for zone in sorted(available_timezones()) if wanted in (zone.lower(), zone.lower().split("/")[-1])]
if not zones:
    sys.exit(f"No time zone is named after {city}. Try the capital or the largest city nearby.")
print(f"It is {datetime.now(ZoneInfo(zones[0])):%H:%M on %A %Y-%m-%d} in {city} ({zones[0]}).")
