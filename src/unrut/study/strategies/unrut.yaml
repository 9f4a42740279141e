# Everything: the config as it is written.
{}
