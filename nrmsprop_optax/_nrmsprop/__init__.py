"""NRMSProp, which treats each weight on its own."""
