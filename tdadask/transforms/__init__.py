"""The ECT, SECT and PHT, of one shape and of a cohort."""
