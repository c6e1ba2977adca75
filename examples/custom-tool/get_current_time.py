"""Prints the time in a city."""

import sys
import unicodedata
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

# Most large cities have a time zone named after them. These go by another's.
SAME_TIME = {
    "los_angeles": "san_francisco seattle san_diego las_vegas",
    "new_york": "washington boston miami atlanta",
    "chicago": "houston dallas austin",
    "shanghai": "beijing shenzhen",
    "kolkata": "delhi new_delhi mumbai bangalore bengaluru",
    "berlin": "munich hamburg frankfurt",
}

city = sys.argv[1]
plain = unicodedata.normalize("NFKD", city).encode("ascii", "ignore").decode()
wanted = "_".join(plain.partition(",")[0].lower().split())
wanted = next((named for named, others in SAME_TIME.items() if wanted in others.split()), wanted)
zones = [zone for zone in sorted(available_timezones()) if wanted in (zone.lower(), zone.lower().split("/")[-1])]
if not zones:
    sys.exit(f"No time zone is named after {city}. Try the capital or the largest city nearby.")
print(f"It is {datetime.now(ZoneInfo(zones[0])):%H:%M on %A %Y-%m-%d} in {city} ({zones[0]}).")
