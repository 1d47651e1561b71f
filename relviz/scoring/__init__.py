"""From an analysis and typed predicates to calibrated, ranked relations."""
