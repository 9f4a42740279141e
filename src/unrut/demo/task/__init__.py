"""The files of the demo's task. They are copied into its folder, and import nothing from unrut."""
