"""The journal, the run folder, what a lineage may see, and export."""
