"""Building the course: experiments, their pages and the index."""
