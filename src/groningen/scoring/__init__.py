"""Defines the metrics of a trial, and how they combine into fitness."""
