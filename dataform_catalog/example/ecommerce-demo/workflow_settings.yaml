dataformCoreVersion: 3.0.62
defaultProject: acme-analytics
defaultLocation: US
defaultDataset: staging
defaultAssertionDataset: assertions
