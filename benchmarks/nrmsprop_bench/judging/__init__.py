"""Winners and verdicts, from records alone. The studies, reports and experiments share them."""
