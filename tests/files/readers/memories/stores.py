"""The smallest stores that have the tables and columns of claude-mem and of MemPalace, as SQL."""

CLAUDE_MEM = """
    CREATE TABLE sdk_sessions (content_session_id, memory_session_id, project, user_prompt, started_at_epoch);
    CREATE TABLE user_prompts (id, content_session_id, prompt_text, created_at_epoch);
    CREATE TABLE observations (id, memory_session_id, project, type, title, narrative, facts, created_at_epoch);
    CREATE TABLE session_summaries (id, memory_session_id, project, learned, created_at_epoch);
    INSERT INTO sdk_sessions VALUES ('c', 'm', 'tides/branch', 'Why does it drift?', 1740000000000);
    INSERT INTO user_prompts VALUES (1, 'c', 'Why does it drift?', 1740000000000);
    INSERT INTO observations
        VALUES (1, 'm', 'tides/branch', 'decision', 'Keep times in UTC', 'Zones drift.', '["Twice"]', 1740000001000);
    INSERT INTO session_summaries VALUES (1, 'm', 'tides/branch', 'The offset was doubled', 1740000002000);
"""
PALACE = """
    CREATE TABLE collections (id, name);
    CREATE TABLE segments (id, collection);
    CREATE TABLE embeddings (id, segment_id, embedding_id);
    CREATE TABLE embedding_metadata (id, key, string_value, int_value, float_value);
    INSERT INTO collections VALUES ('d', 'mempalace_drawers'), ('c', 'mempalace_closets');
    INSERT INTO segments VALUES ('sd', 'd'), ('sc', 'c');
    INSERT INTO embeddings VALUES (1, 'sd', 'a_1'), (2, 'sd', 'a_0'), (3, 'sc', 'closet');
    INSERT INTO embedding_metadata (id, key, string_value) VALUES
        (1, 'chroma:document', 'es on the roof.'), (1, 'parent_drawer_id', 'a'), (1, 'wing', 'home'),
        (2, 'chroma:document', 'Ana keeps be'), (2, 'parent_drawer_id', 'a'), (2, 'wing', 'home'),
        (2, 'room', 'garden'), (2, 'filed_at', '2025-03-15T12:00:00'), (3, 'chroma:document', 'bees|roof');
    INSERT INTO embedding_metadata (id, key, int_value) VALUES (1, 'chunk_index', 1), (2, 'chunk_index', 0);
"""
KNOWLEDGE_GRAPH = """
    CREATE TABLE entities (id, name, type, properties);
    CREATE TABLE triples (id, subject, predicate, object, valid_from, valid_to, source_closet);
    INSERT INTO entities VALUES ('ana', 'Ana', 'person', '{"team": "core"}'), ('orion', 'Orion', 'unknown', '{}');
    INSERT INTO triples VALUES ('t', 'ana', 'works_on', 'orion', '2025-01-01', NULL, NULL);
"""
