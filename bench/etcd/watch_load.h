// bench/etcd/watch_load.h: many watchers of one prefix, and a writer that feeds them.
#pragma once
#include "bench/support/etcd_load.h"

namespace keelson::bench {

// Puts each key once, and returns the events a second until every watcher has had them all. The
// watchers share ten connections, as in etcd's own benchmark. Throws if one misses or repeats an
// event, or gets a wrong value.
Measured run_watch_load(const std::string& url, const Keys& keys, int watchers);

}  // namespace keelson::bench
