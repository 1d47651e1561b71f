"""Who does what to whom, where and when, in videos and photos."""
