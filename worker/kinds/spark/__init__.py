"""What Spark makes of its conf, whichever operator submits it."""
