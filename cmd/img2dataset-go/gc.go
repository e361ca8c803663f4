package main

// tuneCollector is filled in from measurements.
func tuneCollector() {}
