"""The vocabulary that every layer shares: settings, records, events, and the state that events fold into."""
