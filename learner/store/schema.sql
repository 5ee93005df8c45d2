-- Format 3 of run.sqlite. Chromosomes are packed by their genome, each into whole bytes. Arrays
-- are little-endian 64-bit numbers. Times are seconds since 1970.
CREATE TABLE run (
    job TEXT NOT NULL,      -- JSON
    settings TEXT NOT NULL, -- JSON
    starts INTEGER NOT NULL,
    state TEXT NOT NULL,    -- evolving, waiting, round, closing, paused, stopped or done
    pulse REAL NOT NULL,    -- when the learner last wrote
    seconds REAL NOT NULL DEFAULT 0, -- for which learners have worked on this run
    round_seconds_left REAL, -- an estimate, while agents play a round
    main_group INTEGER NOT NULL DEFAULT 0 -- the one with the most arenas
);
CREATE TABLE generations (
    number INTEGER PRIMARY KEY,
    mean_fitness REAL NOT NULL,
    best_fitness REAL NOT NULL,
    chromosomes BLOB NOT NULL, -- these three are empty where only the figures are kept
    fitness BLOB NOT NULL,
    biases BLOB NOT NULL,
    standard_error REAL NOT NULL DEFAULT 0, -- of the mean
    group_number INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE checkpoint (   -- where a resumed run goes on from: a row for each group of agents
    generation INTEGER NOT NULL,
    stale INTEGER NOT NULL, -- its fitness is from before an accepted change
    arrays BLOB NOT NULL,   -- NumPy's .npz, with no pickled objects
    group_number INTEGER NOT NULL DEFAULT 0,
    model TEXT NOT NULL DEFAULT '{}',    -- JSON, with a map by its id
    standing TEXT NOT NULL DEFAULT '{}', -- JSON
    champion TEXT           -- as champion-GROUP.json, under `adaptive`
);

CREATE TABLE beliefs (      -- the latest about each agent
    agent TEXT PRIMARY KEY,
    group_number INTEGER NOT NULL,
    arenas INTEGER NOT NULL,
    words TEXT NOT NULL,    -- JSON: a list of phrases
    belief TEXT NOT NULL    -- JSON, with a map by its id
);
CREATE TABLE revisions (    -- each time that an agent's belief or group changed
    time REAL NOT NULL,
    agent TEXT NOT NULL,
    group_number INTEGER NOT NULL,
    changed INTEGER NOT NULL, -- its conditions did, and not only what was known of them
    words TEXT NOT NULL
);
CREATE INDEX revisions_of_agent ON revisions (agent);
CREATE TABLE stretches (    -- of agents' flight with their champions; the oldest are dropped
    time REAL NOT NULL,     -- at its end
    agent TEXT NOT NULL,
    champion TEXT NOT NULL, -- the id of the first that flew in it
    seconds REAL NOT NULL,  -- of game time, over all the agent's arenas
    kills INTEGER NOT NULL,
    deaths INTEGER NOT NULL,
    fitness REAL NOT NULL,  -- the sum of this over the sum of the next is the fitness of a trial
    trials REAL NOT NULL
);
CREATE INDEX stretches_of_agent ON stretches (agent);

CREATE TABLE changes (      -- accepted with --accept-changes
    after_round INTEGER NOT NULL,
    after_generation INTEGER NOT NULL,
    time REAL NOT NULL,
    description TEXT NOT NULL
);
CREATE TABLE rounds (
    number INTEGER PRIMARY KEY,
    generation INTEGER NOT NULL,
    size INTEGER NOT NULL,
    closing_champion BLOB,  -- set in a closing round
    started REAL NOT NULL,
    finished REAL,
    biases BLOB,            -- from here to `taken_in_at`, the update
    champion BLOB,
    newcomers BLOB,         -- no longer written, and nor is `maps`
    model TEXT,             -- JSON
    notes TEXT,             -- JSON
    runner_up BLOB,
    maps TEXT,              -- JSON: ids of the maps to simulate on
    taken_in_at INTEGER,    -- the generation at which the result took effect
    chromosomes BLOB,       -- the distinct ones among its trials'
    places BLOB,            -- for each trial, the place of its chromosome among those
    sim_fitness BLOB,
    seeds BLOB,
    dealing_order BLOB
);
CREATE TABLE leases (       -- of the open round, and of earlier trials that were cut short
    round INTEGER NOT NULL,
    trial INTEGER NOT NULL,
    agent_id TEXT NOT NULL,
    agent TEXT NOT NULL,
    PRIMARY KEY (round, trial, agent_id)
);
CREATE TABLE trials (
    round INTEGER NOT NULL,
    trial INTEGER NOT NULL, -- its row in the round
    agent TEXT NOT NULL,
    fitness REAL NOT NULL,
    sim_fitness REAL NOT NULL,
    bias REAL NOT NULL,
    measures TEXT NOT NULL, -- JSON
    map TEXT NOT NULL DEFAULT '',    -- no longer written
    PRIMARY KEY (round, trial)
);

CREATE INDEX trial_figures ON trials (round, agent, fitness, sim_fitness);

CREATE TABLE failures (     -- trials that gave no fitness; their chromosomes are set aside
    round INTEGER NOT NULL,
    trial INTEGER NOT NULL,
    agent TEXT NOT NULL,    -- empty if the chromosome had failed before, or its agent was lost
    chromosome TEXT NOT NULL, -- its id
    genes TEXT NOT NULL,    -- JSON
    cause TEXT NOT NULL,
    vetoed INTEGER NOT NULL,
    PRIMARY KEY (round, trial)
);

CREATE TABLE maps (         -- as agents reported them
    id TEXT PRIMARY KEY,
    text TEXT NOT NULL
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
    last_contact REAL NOT NULL,
    activity TEXT NOT NULL DEFAULT '' -- in words, of an agent that is present
);
