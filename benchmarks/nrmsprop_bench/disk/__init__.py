"""Files and folders: whole writes, locks, older formats and users' text."""
