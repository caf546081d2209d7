// Each watcher has its own stream, because etcd reports progress for a whole stream at once, and
// because the stream's window then holds back only the watcher whose reader is slow.
#include "api/remote/remote_watcher.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <utility>

#include "api/proto/status.h"

namespace keelson::remote {
namespace {

namespace pb = proto::pb;

constexpr size_t max_unpolled_bytes = size_t{4} << 20;
constexpr net::Duration resume_delay = std::chrono::milliseconds(100);
// Progress wakes the reader, whose poll asks for more; this keeps the two from racing in circles.
constexpr net::Duration progress_interval = std::chrono::milliseconds(50);
constexpr net::Duration longest_progress_retry = std::chrono::seconds(2);

// What the loop has received and the reader has not yet polled. Callable from any thread.
class Mailbox {
 public:
  explicit Mailbox(Wake wake) : wake_(std::move(wake)) {}

  // `batch` is null for mere progress.
  void add(std::shared_ptr<const EventBatch> batch, size_t bytes, Revision through) {
    const std::lock_guard lock(mutex_);
    if (!batch && !items_.empty()) {
      items_.back().through = through;
      return;
    }
    items_.push_back({std::move(batch), bytes, through});
    bytes_ += bytes;
    wake_reader();
  }

  // With the revision that it was compacted to, or with an error.
  void end(Result<Revision> ending) {
    const std::lock_guard lock(mutex_);
    ending_ = std::move(ending);
    wake_reader();
  }

  Result<WatchUpdate> take(size_t max_bytes) {
    const std::lock_guard lock(mutex_);
    WatchUpdate update;
    if (items_.empty() && ending_) {
      KEELSON_TRY(*ending_);
      update.compacted = **ending_;
    }
    for (size_t taken = 0; !items_.empty() && taken <= max_bytes; items_.pop_front()) {
      Item& item = items_.front();
      if (item.batch) update.batches.push_back(std::move(item.batch));
      taken += item.bytes;
      bytes_ -= item.bytes;
      through_ = item.through;
    }
    update.through = through_;
    update.more = !items_.empty() || (ending_ && !update.compacted);
    wake_wanted_ = !update.more;
    return update;
  }

  [[nodiscard]] bool full() {
    const std::lock_guard lock(mutex_);
    return bytes_ > max_unpolled_bytes;
  }

  void forget_reader() {
    const std::lock_guard lock(mutex_);
    wake_ = nullptr;
  }

 private:
  struct Item {
    std::shared_ptr<const EventBatch> batch;
    size_t bytes = 0;
    Revision through;
  };

  void wake_reader() {
    if (std::exchange(wake_wanted_, false) && wake_) wake_();
  }

  std::mutex mutex_;
  Wake wake_;
  std::deque<Item> items_;
  size_t bytes_ = 0;
  Revision through_;
  std::optional<Result<Revision>> ending_;
  bool wake_wanted_ = false;
};

// The cheapest read that gives the cluster's head and that the watch's own permission covers.
pb::RangeRequest head_request(const WatchSpec& spec) {
  pb::RangeRequest request;
  request.set_key(spec.keys.key.empty() ? std::string(1, '\0') : spec.keys.key);
  request.set_count_only(true);
  return request;
}

pb::WatchRequest create_request(const WatchSpec& spec) {
  pb::WatchRequest request;
  pb::WatchCreateRequest& create = *request.mutable_create_request();
  create.set_key(spec.keys.key);
  create.set_range_end(spec.keys.end);
  create.set_start_revision(spec.start.value);
  create.set_prev_kv(spec.want_previous);
  // An idle watcher then keeps up with compactions, and need not list again after an outage.
  create.set_progress_notify(true);
  if (spec.no_puts) create.add_filters(pb::WatchCreateRequest::NOPUT);
  if (spec.no_erases) create.add_filters(pb::WatchCreateRequest::NODELETE);
  return request;
}

std::shared_ptr<EventBatch> to_batch(pb::WatchResponse& reply, bool want_previous) {
  auto batch = std::make_shared<EventBatch>();
  auto events = std::make_shared<std::vector<Event>>();
  events->reserve(reply.events_size());
  for (mvccpb::Event& wire : *reply.mutable_events()) {
    batch->events.push_back(&events->emplace_back(proto::from_wire(wire)));
    if (!want_previous) continue;
    auto& previous = batch->previous.emplace_back();
    if (wire.has_prev_kv()) previous = proto::from_wire(std::move(*wire.mutable_prev_kv()));
  }
  batch->owner = std::move(events);
  return batch;
}

// Keeps a stream open and fills the mailbox from it. But for the mailbox, it belongs to the loop.
class Follower final : public std::enable_shared_from_this<Follower> {
 public:
  Follower(Cluster& cluster, WatchSpec spec, Wake wake)
      : cluster_(cluster), spec_(std::move(spec)), mailbox_(std::move(wake)) {}

  [[nodiscard]] Mailbox& mailbox() { return mailbox_; }

  void open(Revision head) {
    head_at_open_ = head;
    is_created_ = false;
    stream_ =
        cluster_.open("/etcdserverpb.Watch/Watch", [self = shared_from_this()] { self->pump(); });
    stream_.call->send(create_request(spec_).SerializeAsString());
    ask_for_progress_at(net::Clock::now());
  }

  void on_poll() {
    pump();
    progress_retry_ = progress_interval;
    polled_since_asking_ = true;
    ask_for_progress_at(last_asked_ + progress_interval);
  }

  void close() {
    closed_ = true;
    stream_.call.reset();
    resume_timer_.cancel();
    progress_timer_.cancel();
  }

 private:
  void pump() {
    while (stream_.call && !mailbox_.full()) {
      if (const auto message = stream_.call->read({})) {
        on_message(*message);
        continue;
      }
      if (const auto status = stream_.call->status()) on_stream_end(*status);
      return;
    }
  }

  void on_message(const std::string& message) {
    pb::WatchResponse reply;
    if (!proto::parse(message, reply)) return end(fail(Code::internal, "unreadable watch reply"));
    if (reply.compact_revision() != 0) return end(Revision{reply.compact_revision()});
    if (reply.canceled()) {
      return end(
          fail(Code::failed_precondition, "the watch was refused: {}", reply.cancel_reason()));
    }
    if (reply.created()) {
      is_created_ = true;
      // etcd would wait in silence for a future that a restore has taken away.
      if (spec_.start > head_at_open_.next()) return end(head_at_open_.next());
      return mailbox_.add(nullptr, 0, spec_.start.previous());
    }
    if (reply.events().empty()) return on_progress({reply.header().revision()});
    const auto batch = to_batch(reply, spec_.want_previous);
    spec_.start = batch->last().next();
    mailbox_.add(batch, message.size(), batch->last());
  }

  void on_progress(Revision revision) {
    // etcd holds events back until it has confirmed the watch, but lets progress overtake them.
    if (!is_created_) return;
    if (!polled_since_asking_) progress_timer_.cancel();
    if (revision < spec_.start) return;
    spec_.start = revision.next();
    mailbox_.add(nullptr, 0, revision);
  }

  // etcd drops the request while the watcher is catching up, so it is repeated until answered.
  void ask_for_progress_at(net::Clock::time_point when) {
    if (!stream_.call) return;
    progress_timer_ = cluster_.loop().after(when - net::Clock::now(), [this] {
      pb::WatchRequest request;
      request.mutable_progress_request();
      if (!mailbox_.full()) stream_.call->send(request.SerializeAsString());
      last_asked_ = net::Clock::now();
      polled_since_asking_ = false;
      progress_retry_ = std::min(2 * progress_retry_, longest_progress_retry);
      ask_for_progress_at(last_asked_ + progress_retry_);
    });
  }

  void on_stream_end(const net::GrpcStatus& status) {
    if (!status.ok() && !is_outage(status)) {
      return end(fail(proto::to_error(static_cast<int>(status.code), status.message)));
    }
    cluster_.leave(stream_.member);
    stream_.call.reset();
    progress_timer_.cancel();
    resume_later();
  }

  void resume_later() {
    resume_timer_ = cluster_.loop().after(resume_delay, [this] {
      cluster_.call<pb::RangeResponse>(
          "/etcdserverpb.KV/Range", head_request(spec_), Repeat::harmless,
          [self = shared_from_this()](const Result<pb::RangeResponse>& read) {
            self->resume(read);
          });
    });
  }

  void resume(const Result<pb::RangeResponse>& read) {
    if (closed_) return;
    if (read) return open({read->header().revision()});
    const Code code = read.error().code;
    if (code == Code::unavailable || code == Code::overloaded) return resume_later();
    end(fail(read.error()));
  }

  void end(Result<Revision> ending) {
    mailbox_.end(std::move(ending));
    close();
  }

  Cluster& cluster_;
  WatchSpec spec_;  // Its start follows what has been received.
  Mailbox mailbox_;
  Cluster::Stream stream_;
  Revision head_at_open_;
  net::Timer resume_timer_;
  net::Timer progress_timer_;
  net::Clock::time_point last_asked_;
  net::Duration progress_retry_ = progress_interval;
  bool polled_since_asking_ = false;
  bool is_created_ = false;
  bool closed_ = false;
};

class RemoteWatcher final : public Watcher {
 public:
  RemoteWatcher(Cluster& cluster, WatchSpec spec, Wake wake, Revision head)
      : loop_(cluster.loop()),
        may_deliver_(cluster.options().may_deliver),
        created_(head),
        follower_(std::make_shared<Follower>(cluster, std::move(spec), std::move(wake))) {
    loop_.post([follower = follower_, head] { follower->open(head); });
  }

  ~RemoteWatcher() override {
    follower_->mailbox().forget_reader();
    loop_.post([follower = follower_] { follower->close(); });
  }

  [[nodiscard]] Revision created() const override { return created_; }

  Result<WatchUpdate> poll(PollLimits limits) override {
    KEELSON_TRY(allowed_);
    auto update = follower_->mailbox().take(limits.max_bytes);
    if (update && !update->batches.empty() && may_deliver_) KEELSON_TRY(allowed_ = may_deliver_());
    loop_.post([follower = follower_] { follower->on_poll(); });
    return update;
  }

 private:
  net::Loop& loop_;
  const std::function<Result<>()>& may_deliver_;
  Result<> allowed_;
  Revision created_;
  std::shared_ptr<Follower> follower_;
};

}  // namespace

Result<std::unique_ptr<Watcher>> open_watcher(Cluster& cluster, WatchSpec spec, Wake wake) {
  KEELSON_LET(read, cluster.wait_for<pb::RangeResponse>("/etcdserverpb.KV/Range",
                                                        head_request(spec), Repeat::harmless));
  const Revision head{read.header().revision()};
  if (!spec.start) spec.start = head.next();
  return std::make_unique<RemoteWatcher>(cluster, std::move(spec), std::move(wake), head);
}

}  // namespace keelson::remote
