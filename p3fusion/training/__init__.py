"""Mining (question, code) pairs, and choosing a calibration with them."""
