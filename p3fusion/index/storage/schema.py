"""The catalogue's own tables, as the steps that lead from each format to the next.

The tables in `derived` are made and filled after the last step, so a step drops the earlier ones.
So does it those of `packing`, which are no part of a format, with the value `pack` in `meta`.
A read-only catalogue is migrated in memory, where the tables of `main` hide those on disk.
"""

_FORMAT_1 = (
    "CREATE TABLE meta (key TEXT PRIMARY KEY, value) WITHOUT ROWID",
    "INSERT INTO meta VALUES ('chunks', 0)",
    """CREATE TABLE files (
        path TEXT PRIMARY KEY, signature TEXT NOT NULL, digest TEXT NOT NULL, skipped TEXT
    ) WITHOUT ROWID""",
    # An id is never used twice, so a reader beside a writer cannot mistake one chunk for another.
    """CREATE TABLE chunks (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        uid TEXT NOT NULL UNIQUE,
        content TEXT NOT NULL,
        stored INTEGER NOT NULL DEFAULT 0,
        priority INTEGER NOT NULL,
        path TEXT NOT NULL,
        cell INTEGER,
        start_line INTEGER NOT NULL,
        end_line INTEGER NOT NULL,
        language TEXT NOT NULL,
        symbol TEXT NOT NULL,
        defines TEXT NOT NULL,
        text TEXT NOT NULL
    )""",
    "CREATE INDEX chunks_by_path ON chunks (path, language)",
    "CREATE INDEX chunks_by_content ON chunks (content)",
    "CREATE INDEX chunks_waiting ON chunks (priority DESC, content) WHERE stored = 0",
    # `space` is the fingerprint of all that made the vector.
    """CREATE TABLE vectors (
        content TEXT NOT NULL, space TEXT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (content, space)
    )""",
    # What the vector store may still hold and must give up.
    "CREATE TABLE removed (uid TEXT PRIMARY KEY) WITHOUT ROWID",
    # Contents in the order in which they left the tree; their vectors wait for them to come back.
    "CREATE TABLE retired (content TEXT UNIQUE)",
    """CREATE TRIGGER chunk_added AFTER INSERT ON chunks BEGIN
        UPDATE meta SET value = value + 1 WHERE key = 'chunks';
    END""",
    """CREATE TRIGGER chunk_removed AFTER DELETE ON chunks BEGIN
        UPDATE meta SET value = value - 1 WHERE key = 'chunks';
        INSERT OR IGNORE INTO removed SELECT old.uid
            WHERE EXISTS (SELECT 1 FROM vectors WHERE content = old.content);
        INSERT OR REPLACE INTO retired VALUES (old.content);
    END""",
)

_FORMAT_2 = (
    "DROP TABLE IF EXISTS main.keyword_occurrences",
    "DROP TABLE IF EXISTS main.keywords",
    "DROP TABLE IF EXISTS main.keyword_files",
    "CREATE TABLE code_pages (path TEXT PRIMARY KEY, code_page TEXT NOT NULL) WITHOUT ROWID",
)

MIGRATIONS = (_FORMAT_1, _FORMAT_2)
