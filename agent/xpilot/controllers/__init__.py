"""What flies a ship on a real server. A controller lasts for one trial on one connection."""
