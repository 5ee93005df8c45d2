-- Format 1 of run.sqlite. Chromosomes are packed bits, each padded to whole bytes.
-- Arrays of numbers are little-endian 64-bit floats. Times are seconds since 1970.
CREATE TABLE run (
    job TEXT NOT NULL,      -- JSON
    settings TEXT NOT NULL, -- JSON
    starts INTEGER NOT NULL,
    state TEXT NOT NULL,    -- evolving, waiting, round, closing, stopped or done
    pulse REAL NOT NULL     -- when the learner last wrote
);
CREATE TABLE generations (
    number INTEGER PRIMARY KEY,
    mean_fitness REAL NOT NULL,
    best_fitness REAL NOT NULL,
    chromosomes BLOB NOT NULL,
    fitness BLOB NOT NULL,
    biases BLOB NOT NULL
);
CREATE TABLE rounds (
    number INTEGER PRIMARY KEY,
    generation INTEGER NOT NULL,
    size INTEGER NOT NULL,
    closing_champion BLOB,  -- set in a closing round
    started REAL NOT NULL,
    finished REAL,
    biases BLOB,            -- from here on, the verdict
    champion BLOB,
    newcomers BLOB,
    model TEXT,             -- JSON
    notes TEXT              -- JSON
);
CREATE TABLE leases (       -- of the open round
    round INTEGER NOT NULL,
    trial INTEGER NOT NULL,
    agent_id TEXT NOT NULL,
    agent TEXT NOT NULL,
    PRIMARY KEY (round, trial, agent_id)
);
CREATE TABLE trials (
    round INTEGER NOT NULL,
    trial INTEGER NOT NULL, -- the chromosome's place in its generation
    agent TEXT NOT NULL,
    fitness REAL NOT NULL,
    sim_fitness REAL NOT NULL,
    bias REAL NOT NULL,
    measures TEXT NOT NULL, -- JSON
    PRIMARY KEY (round, trial)
);
CREATE TABLE champions (
    round INTEGER PRIMARY KEY, -- 0 is the best in simulation before the first round
    file TEXT NOT NULL         -- as champion.json
);
CREATE TABLE flights (      -- of the present champion, outside trials
    agent_id TEXT PRIMARY KEY,
    champion TEXT NOT NULL,
    seconds REAL NOT NULL,
    kills INTEGER NOT NULL,
    deaths INTEGER NOT NULL
);
CREATE TABLE agents (
    agent TEXT NOT NULL,
    state TEXT NOT NULL,    -- present, lost or left
    arenas INTEGER NOT NULL,
    playing INTEGER NOT NULL,
    fps REAL NOT NULL,
    late_frames INTEGER NOT NULL,
    kills INTEGER NOT NULL,
    deaths INTEGER NOT NULL,
    last_contact REAL NOT NULL
);
