// api/etcd/events.h: writes events as watch replies. Each batch is encoded once for all watchers.
#pragma once
#include <span>

#include "api/net/grpc_framing.h"
#include "api/proto/kv.pb.h"
#include "watch/watcher.h"

namespace keelson::etcd {

// Writes `head` with the events added. If they take more than `fragment_bytes`, they are split
// between events over several replies, of which all but the last are marked as fragments.
void write_events(etcdserverpb::WatchResponse& head,
                  std::span<const std::shared_ptr<const EventBatch>> batches, size_t fragment_bytes,
                  net::GrpcWriter& out);

}  // namespace keelson::etcd
