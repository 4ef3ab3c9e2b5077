"""Joins the engine, the calibrations and the store. HTTP and the command line both call this."""
