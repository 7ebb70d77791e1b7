-- The embedded catalog, version 1. Properties are JSON objects; times are epoch milliseconds.
CREATE TABLE systems (
    name TEXT PRIMARY KEY, subtype TEXT, technology TEXT, description TEXT, properties TEXT NOT NULL
);
CREATE TABLE entities (
    system TEXT NOT NULL REFERENCES systems, schema TEXT NOT NULL, name TEXT NOT NULL,
    type TEXT, description TEXT, properties TEXT NOT NULL,
    PRIMARY KEY (system, schema, name)
);
CREATE TABLE fields (
    system TEXT NOT NULL, schema TEXT NOT NULL, entity TEXT NOT NULL, name TEXT NOT NULL,
    type TEXT, position INTEGER, description TEXT, properties TEXT NOT NULL,
    PRIMARY KEY (system, schema, entity, name),
    FOREIGN KEY (system, schema, entity) REFERENCES entities ON DELETE CASCADE
);
CREATE TABLE routines (
    system TEXT NOT NULL REFERENCES systems, schema TEXT NOT NULL, name TEXT NOT NULL,
    type TEXT, definition TEXT, description TEXT,
    PRIMARY KEY (system, schema, name)
);
-- A foreign key with a NULL in it is not checked, so an end may stop at a System or an entity.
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
CREATE INDEX flows_by_scope ON flows (scope);
CREATE TABLE suites (code TEXT PRIMARY KEY, name TEXT NOT NULL, description TEXT);
CREATE TABLE checks (
    code TEXT PRIMARY KEY, suite TEXT NOT NULL REFERENCES suites, name TEXT NOT NULL,
    description TEXT, enabled INTEGER NOT NULL, properties TEXT NOT NULL, last_run INTEGER,
    UNIQUE (suite, name)
);
CREATE TABLE check_links (
    code TEXT NOT NULL REFERENCES checks,
    system TEXT NOT NULL, schema TEXT NOT NULL, entity TEXT NOT NULL, field TEXT,
    FOREIGN KEY (system, schema, entity) REFERENCES entities ON DELETE CASCADE,
    FOREIGN KEY (system, schema, entity, field) REFERENCES fields ON DELETE CASCADE
);
CREATE INDEX check_links_by_code ON check_links (code);
CREATE TABLE results (
    code TEXT NOT NULL REFERENCES checks, started_at INTEGER NOT NULL,
    passed INTEGER NOT NULL, finished_at INTEGER,
    PRIMARY KEY (code, started_at)
);
CREATE TRIGGER results_set_last_run AFTER INSERT ON results BEGIN
    UPDATE checks SET last_run = NEW.started_at
    WHERE code = NEW.code AND (last_run IS NULL OR last_run < NEW.started_at);
END;
