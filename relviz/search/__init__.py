"""Questions over a folder of results, and what users teach."""
