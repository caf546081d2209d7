// The Snapshot call: a worker writes the file, no faster than the client reads it.
#include "store/backup/snapshot.h"

#include <condition_variable>
#include <mutex>

#include "api/etcd/method.h"

namespace keelson::etcd {
namespace {

class SnapshotStream final : public net::GrpcStream,
                             public std::enable_shared_from_this<SnapshotStream> {
 public:
  using Request = pb::EmptyRequest;
  using Reply = pb::SnapshotResponse;
  static constexpr bool takes_stream = false;

  SnapshotStream(Core& core, net::ExchangePtr exchange)
      : core_(core), exchange_(std::move(exchange)) {}

  void on_message(std::string_view /*message*/) override {
    if (std::exchange(started_, true)) return;
    if (const Result<> started = start(); !started) finish(started);
  }

  net::GrpcPull pull(net::GrpcWriter& out) override {
    const std::lock_guard lock(mutex_);
    if (piece_) out.write_proto(*piece_);
    piece_.reset();
    taken_.notify_one();
    if (ending_) return *ending_;
    return net::Pull::idle;
  }

  void close() { finish(fail(Code::cancelled, "the client has left")); }

 private:
  Result<> start() {
    KEELSON_LET(caller, core_.policy.identify(exchange_->request()));
    if (!core_.policy.may_administer(caller)) return denied();
    if (core_.snapshots.submit([stream = shared_from_this()] { stream->write_all(); })) return {};
    return fail(Code::overloaded, "too many snapshots are waiting");
  }

  void write_all() {
    if (exchange_->closed()) return;
    finish(write_snapshot(core_.store, [this](std::string_view bytes, uint64_t remaining) {
      return hand_over(bytes, remaining);
    }));
  }

  // A stalled client would otherwise hold a thread, and history that compaction has let go.
  Result<> hand_over(std::string_view bytes, uint64_t remaining) {
    Reply piece;
    piece.set_blob(bytes.data(), bytes.size());
    piece.set_remaining_bytes(remaining);
    std::unique_lock lock(mutex_);
    if (!taken_.wait_for(lock, core_.options.snapshot_stall, [&] { return !piece_ || ending_; })) {
      return fail(Code::timeout, "the client stopped reading the snapshot");
    }
    if (ending_) return fail(Code::cancelled, "the client has left");
    piece_ = std::move(piece);
    lock.unlock();
    exchange_->wake();
    return {};
  }

  void finish(const Result<>& result) {
    {
      const std::lock_guard lock(mutex_);
      if (!ending_) ending_ = result ? net::GrpcStatus{} : grpc_status(result.error());
    }
    taken_.notify_one();
    exchange_->wake();
  }

  Core& core_;
  const net::ExchangePtr exchange_;
  bool started_ = false;
  std::mutex mutex_;  // Guards the rest.
  std::condition_variable taken_;
  std::optional<Reply> piece_;
  std::optional<net::GrpcStatus> ending_;
};

}  // namespace

void add_snapshot_method(Methods& methods, Core& core) {
  methods.stream<SnapshotStream>("etcdserverpb.Maintenance/Snapshot", "maintenance/snapshot", core);
}

}  // namespace keelson::etcd
