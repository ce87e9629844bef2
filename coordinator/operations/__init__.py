"""What only a deployed coordinator needs: probes, metrics, the API page, certificates and backups."""
