-- A catalog as version 1 wrote it. Never regenerate it: later versions must still open it.
PRAGMA application_id = 1145455444;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE check_links (
    code TEXT NOT NULL REFERENCES checks,
    system TEXT NOT NULL, schema TEXT NOT NULL, entity TEXT NOT NULL, field TEXT,
    FOREIGN KEY (system, schema, entity) REFERENCES entities ON DELETE CASCADE,
    FOREIGN KEY (system, schema, entity, field) REFERENCES fields ON DELETE CASCADE
);
INSERT INTO "check_links" VALUES('dataform:acme/eu/shop:production:shop.orders:uniqueKey(id, "x")','acme','shop','orders',NULL);
INSERT INTO "check_links" VALUES('dataform:acme/eu/shop:production:shop.orders:uniqueKey(id, "x")','acme','shop','orders','id');
CREATE TABLE checks (
    code TEXT PRIMARY KEY, suite TEXT NOT NULL REFERENCES suites, name TEXT NOT NULL,
    description TEXT, enabled INTEGER NOT NULL, properties TEXT NOT NULL, last_run INTEGER,
    UNIQUE (suite, name)
);
INSERT INTO "checks" VALUES('dataform:acme/eu/shop:production:shop.orders:uniqueKey(id, "x")','dataform:acme/eu/shop:production','unique orders','No id repeats',1,'{"dataformActionId": "x"}',1772366400123);
CREATE TABLE entities (
    system TEXT NOT NULL REFERENCES systems, schema TEXT NOT NULL, name TEXT NOT NULL,
    type TEXT, description TEXT, properties TEXT NOT NULL,
    PRIMARY KEY (system, schema, name)
);
INSERT INTO "entities" VALUES('acme','shop','orders','TABLE','Orders, «all»','{"dataformTags": "a, b"}');
INSERT INTO "entities" VALUES('acme','mart','totals','VIEW',NULL,'{}');
CREATE TABLE fields (
    system TEXT NOT NULL, schema TEXT NOT NULL, entity TEXT NOT NULL, name TEXT NOT NULL,
    type TEXT, position INTEGER, description TEXT, properties TEXT NOT NULL,
    PRIMARY KEY (system, schema, entity, name),
    FOREIGN KEY (system, schema, entity) REFERENCES entities ON DELETE CASCADE
);
INSERT INTO "fields" VALUES('acme','shop','orders','id','INT64',1,'The key','{"bigqueryPolicyTags": "pii"}');
INSERT INTO "fields" VALUES('acme','shop','orders','amount','NUMERIC',2,NULL,'{}');
INSERT INTO "fields" VALUES('acme','mart','totals','total',NULL,NULL,NULL,'{}');
CREATE TABLE flows (
    name TEXT PRIMARY KEY, scope TEXT,
    from_system TEXT NOT NULL REFERENCES systems, from_schema TEXT, from_entity TEXT, from_field TEXT,
    to_system TEXT NOT NULL REFERENCES systems, to_schema TEXT, to_entity TEXT, to_field TEXT,
    description TEXT, properties TEXT NOT NULL,
    FOREIGN KEY (from_system, from_schema, from_entity) REFERENCES entities ON DELETE CASCADE,
    FOREIGN KEY (to_system, to_schema, to_entity) REFERENCES entities ON DELETE CASCADE,
    FOREIGN KEY (from_system, from_schema, from_entity, from_field) REFERENCES fields ON DELETE CASCADE,
    FOREIGN KEY (to_system, to_schema, to_entity, to_field) REFERENCES fields ON DELETE CASCADE
);
INSERT INTO "flows" VALUES('orders > totals','dataform:acme/eu/shop','acme','shop','orders',NULL,'acme','mart','totals',NULL,NULL,'{"conditional": "true"}');
INSERT INTO "flows" VALUES('amount > total','dataform:acme/eu/shop','acme','shop','orders','amount','acme','mart','totals','total','Sums','{}');
INSERT INTO "flows" VALUES('by hand',NULL,'acme',NULL,NULL,NULL,'acme',NULL,NULL,NULL,NULL,'{}');
CREATE TABLE results (
    code TEXT NOT NULL REFERENCES checks, started_at INTEGER NOT NULL,
    passed INTEGER NOT NULL, finished_at INTEGER,
    PRIMARY KEY (code, started_at)
);
INSERT INTO "results" VALUES('dataform:acme/eu/shop:production:shop.orders:uniqueKey(id, "x")',1772366400123,1,NULL);
CREATE TABLE routines (
    system TEXT NOT NULL REFERENCES systems, schema TEXT NOT NULL, name TEXT NOT NULL,
    type TEXT, definition TEXT, description TEXT,
    PRIMARY KEY (system, schema, name)
);
INSERT INTO "routines" VALUES('acme','shop','clean','PROCEDURE','BEGIN
END','Cleans');
CREATE TABLE suites (code TEXT PRIMARY KEY, name TEXT NOT NULL, description TEXT);
INSERT INTO "suites" VALUES('dataform:acme/eu/shop:production','shop (production)',NULL);
CREATE TABLE systems (
    name TEXT PRIMARY KEY, subtype TEXT, technology TEXT, description TEXT, properties TEXT NOT NULL
);
INSERT INTO "systems" VALUES('acme','DATABASE','Google BigQuery',NULL,'{"bigQueryProjectId": "acme"}');
CREATE INDEX flows_by_scope ON flows (scope);
CREATE INDEX check_links_by_code ON check_links (code);
CREATE TRIGGER results_set_last_run AFTER INSERT ON results BEGIN
    UPDATE checks SET last_run = NEW.started_at
    WHERE code = NEW.code AND (last_run IS NULL OR last_run < NEW.started_at);
END;
COMMIT;
