"""A consumer of OpenLineage events on loopback."""

from dataform_catalog_tests.standins.server import Answer, StandIn

API_KEY = "stand-in-lineage-key-5be1"


class ConsumerStandIn(StandIn):
    def __init__(self):
        super().__init__()
        self.events = []

    def environment(self):
        """Configures the client, without the waits of its own retries."""
        return {
            "OPENLINEAGE__TRANSPORT__TYPE": "http",
            "OPENLINEAGE__TRANSPORT__URL": self.url,
            "OPENLINEAGE__TRANSPORT__AUTH": f'{{"type": "api_key", "apiKey": "{API_KEY}"}}',
            "OPENLINEAGE__TRANSPORT__RETRY": '{"total": 1, "backoff_factor": 0}',
        }

    def serve(self, call):
        if call.headers.get("Authorization") != f"Bearer {API_KEY}":
            return self.error(401)
        if (call.method, call.path) != ("POST", "/api/v1/lineage"):
            return self.error(404)
        self.events.append(call.json())
        return Answer(201)

    def error(self, status, message="The stand-in was told to fail."):
        return Answer(status, {"code": status, "message": message})
