"""The ledger's runs, versions and traces, as MLflow records. Only the export's own process imports this."""
