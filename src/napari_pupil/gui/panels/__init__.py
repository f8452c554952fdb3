"""The tabs of the control dock, one for each job."""
