#include "api/etcd/events.h"

#include <absl/container/inlined_vector.h>

#include <utility>

#include "api/proto/convert.h"

namespace keelson::etcd {
namespace {

// A batch as the `events` fields of a WatchResponse. Protobuf lets fields be joined as bytes.
struct EncodedBatch {
  std::string bytes;
  std::vector<size_t> ends;  // Of each event.
};

EncodedBatch encode_batch(const EventBatch& batch) {
  const std::optional<Entry> none;
  EncodedBatch encoded;
  encoded.ends.reserve(batch.events.size());
  etcdserverpb::WatchResponse one;
  for (size_t i = 0; i < batch.events.size(); ++i) {
    one.Clear();
    proto::to_wire(*batch.events[i], batch.previous.empty() ? none : batch.previous[i],
                   *one.add_events());
    one.AppendToString(&encoded.bytes);
    encoded.ends.push_back(encoded.bytes.size());
  }
  return encoded;
}

const EncodedBatch& encoded(const EventBatch& batch) {
  static constexpr char purpose = 0;
  return batch.memo<EncodedBatch>(&purpose, [&] { return encode_batch(batch); });
}

// The events of one reply.
struct Pieces {
  absl::InlinedVector<std::string_view, 8> views;
  size_t bytes = 0;

  void add(std::string_view view) {
    views.push_back(view);
    bytes += view.size();
  }

  void write(const etcdserverpb::WatchResponse& head, net::GrpcWriter& out) const {
    const size_t head_bytes = head.ByteSizeLong();
    char* place = out.allocate(head_bytes + bytes);
    head.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(place));
    place += head_bytes;
    for (const std::string_view view : views) place += view.copy(place, view.size());
  }
};

}  // namespace

void write_events(etcdserverpb::WatchResponse& head,
                  std::span<const std::shared_ptr<const EventBatch>> batches, size_t fragment_bytes,
                  net::GrpcWriter& out) {
  Pieces pieces;
  for (const auto& batch : batches) {
    const EncodedBatch& events = encoded(*batch);
    if (pieces.bytes + events.bytes.size() <= fragment_bytes) {
      pieces.add(events.bytes);
      continue;
    }
    size_t start = 0;
    for (const size_t end : events.ends) {
      if (pieces.bytes > 0 && pieces.bytes + (end - start) > fragment_bytes) {
        head.set_fragment(true);
        std::exchange(pieces, {}).write(head, out);
      }
      pieces.add(std::string_view(events.bytes).substr(start, end - start));
      start = end;
    }
  }
  head.set_fragment(false);
  pieces.write(head, out);
}

}  // namespace keelson::etcd
