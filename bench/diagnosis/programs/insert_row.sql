INSERT INTO pgbench_history (tid, bid, aid, delta) VALUES (1, 1, 1, 1);
