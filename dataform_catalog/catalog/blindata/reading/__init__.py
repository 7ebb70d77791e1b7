"""Finding stored objects, whatever the tenant's lists leave out or ignore."""
