package main

func limitsSuite() []benchCase {
	million := []limit{{peakMemory, 512 * mB}}
	return []benchCase{
		{
			name: "million-dir", title: "a million files to a directory", data: []dataset{files1M},
			steps: true, manyFiles: true, long: true,
			setup: func(e *env) ([]contender, error) {
				src, dst := e.path(files1M), e.join("copy")
				sync := func(t *trial) error {
					if err := t.measure(e.treehaul("sync", src, dst).with(e.sharedHome())); err != nil {
						return err
					}
					return sameTree(src, dst)
				}
				return []contender{
					{name: "treehaul sync", limits: million, run: sync},
					{name: "treehaul sync, again", limits: million, run: sync},
					{name: "treehaul copy", limits: million, run: copying(src, sameTree, e.treehaul("copy"))},
				}, nil
			},
		},
		{
			name: "million-s3", title: "a million files to S3 and back", data: []dataset{files1M},
			steps: true, manyFiles: true, long: true,
			setup: func(e *env) ([]contender, error) {
				return thereAndBack(e, e.path(files1M), loopback, million)
			},
		},
		{
			name: "ulimit", title: "under `ulimit -n 256`, S3 at 50 ms a request", data: []dataset{build1GB},
			steps: true, openFiles: 256,
			setup: func(e *env) ([]contender, error) {
				src := e.path(build1GB)
				s3, err := thereAndBack(e, src, distant, nil)
				return append([]contender{
					{name: "treehaul copy", run: copying(src, sameTree, e.treehaul("copy"))},
					{name: "treehaul sync", run: copying(src, sameTree, e.treehaul("sync"))},
				}, s3...), err
			},
		},
	}
}

// thereAndBack returns three steps on one bucket. Each starts from an empty cache.
func thereAndBack(e *env, src string, l link, limits []limit) ([]contender, error) {
	c := e.treehaulSync()
	b, err := e.newBucket()
	up := func(t *trial, c client) error { return t.upload(b, l, c, src) }
	down := func(t *trial, c client) error { return t.download(b, l, c, t.join("copy"), src) }
	return []contender{
		c.as(contender{name: " to S3", limits: limits}, up),
		c.as(contender{name: " to S3, again", limits: limits}, up),
		c.as(contender{name: " from S3", limits: limits}, down),
	}, err
}
