#include "api/etcd/watch_stream.h"

#include <limits>
#include <utility>

#include "api/etcd/events.h"

namespace keelson::etcd {
namespace {

constexpr int64_t no_watch_id = -1;

// Go clients compare a reason with the text of their own gRPC errors, to learn that they should log
// in again.
std::string cancel_reason(const Error& error) {
  const net::GrpcStatus status = grpc_status(error);
  if (error.code == Code::compacted || !status.message.starts_with("etcdserver: ")) {
    return status.message;
  }
  return fmt::format("rpc error: code = {} desc = {}", code_name(status.code), status.message);
}

Result<WatchSpec> spec_of(pb::WatchCreateRequest& request) {
  if (request.start_revision() < 0) return fail(Code::compacted, "the start is negative");
  WatchSpec spec{
      .keys = {std::move(*request.mutable_key()), std::move(*request.mutable_range_end())},
      .start = {request.start_revision()},
      .want_previous = request.prev_kv(),
      .defer_history = true};
  if (spec.keys.key.empty()) spec.keys.key.push_back('\0');
  for (const int filter : request.filters()) {
    if (!pb::WatchCreateRequest::FilterType_IsValid(filter)) {
      return fail(Code::invalid_argument, "mvcc: unknown watch filter {}", filter);
    }
    (filter == pb::WatchCreateRequest::NOPUT ? spec.no_puts : spec.no_erases) = true;
  }
  return spec;
}

}  // namespace

void WatchStream::Inbox::add(WatchId id) {
  std::unique_lock lock(mutex_);
  ids_.push_back(id);
  if (ids_.size() > 1) return;
  lock.unlock();
  exchange_->wake();
}

void WatchStream::Inbox::take(std::vector<WatchId>& ids) {
  ids.clear();
  const std::lock_guard lock(mutex_);
  ids.swap(ids_);
}

WatchStream::WatchStream(Core& core, net::ExchangePtr exchange)
    : core_(core), exchange_(std::move(exchange)), inbox_(exchange_) {}

void WatchStream::close() { slots_.clear(); }

void WatchStream::on_message(std::string_view message) {
  Request request;
  if (!proto::parse(message, request)) {
    ending_ = unreadable(request);
  } else if (request.has_create_request()) {
    create(*request.mutable_create_request());
  } else if (request.has_cancel_request()) {
    cancel(request.cancel_request().watch_id());
  } else if (request.has_progress_request()) {
    progress_requested_ = true;
  }
}

WatchStream::Reply WatchStream::reply_for(WatchId id, Revision revision) const {
  Reply reply;
  reply.set_watch_id(id);
  reply.mutable_header()->set_revision(revision.value);
  core_.stamp(*reply.mutable_header());
  return reply;
}

void WatchStream::create(pb::WatchCreateRequest& request) {
  Result<Reply> added = add_watcher(request);
  Reply& answer = answers_.emplace_back(added ? std::move(*added) : reply_for(no_watch_id));
  answer.set_created(true);
  if (added) return;
  answer.set_canceled(true);
  answer.set_cancel_reason(cancel_reason(added.error()));
}

Result<WatchStream::Reply> WatchStream::add_watcher(pb::WatchCreateRequest& request) {
  KEELSON_LET(spec, spec_of(request));
  const uint64_t policy_version = core_.policy.version();
  KEELSON_LET(caller, core_.policy.identify(exchange_->request()));
  if (!core_.policy.may_read(caller, spec.keys)) return denied();
  if (!spec.keys.contains(spec.keys.key)) {
    return fail(Code::invalid_argument, "mvcc: watcher range is empty");
  }
  if (slots_.size() >= core_.options.max_watchers_per_stream) {
    return fail(Code::invalid_argument, "mvcc: a stream holds at most {} watchers", slots_.size());
  }
  WatchId id = request.watch_id();
  if (id == 0) {
    while (slots_.contains(next_id_)) ++next_id_;
    id = next_id_++;
  } else if (slots_.contains(id)) {
    return fail(Code::invalid_argument, "mvcc: duplicate watch ID provided on the WatchStream");
  }

  KEELSON_LET(watcher, core_.hub.watch(spec, [this, id] { inbox_.add(id); }));
  const Revision created = newest_created_ = watcher->created();
  slots_[id] = {.watcher = std::move(watcher),
                .serial = next_serial_++,
                .keys = std::move(spec.keys),
                .start = spec.start ? spec.start : created.next(),
                .caller = std::move(caller),
                .policy_version = policy_version,
                .fragments = request.fragment(),
                .notifies = request.progress_notify()};
  enqueue(id);
  if (request.progress_notify() && !ticking_) schedule_tick();
  // Progress speaks for every watcher on the stream, so it must start again with this one.
  if (progress_) progress_requested_ = true;
  progress_.reset();
  return reply_for(id, created);
}

void WatchStream::cancel(WatchId id) {
  if (slots_.erase(id) == 0) return;
  answers_.emplace_back(reply_for(id)).set_canceled(true);
}

void WatchStream::enqueue(WatchId id) {
  const auto found = slots_.find(id);
  if (found != slots_.end() && !std::exchange(found->second.queued, true)) queue_.push_back(id);
}

void WatchStream::schedule_tick() {
  ticking_ = true;
  exchange_->after(core_.options.progress_interval, [stream = weak_from_this()] {
    if (const auto alive = stream.lock()) alive->tick();
  });
}

void WatchStream::tick() {
  for (auto& [id, slot] : slots_) {
    if (!slot.notifies || std::exchange(slot.had_events, false)) continue;
    slot.owes_notice = true;
    enqueue(id);
  }
  exchange_->wake();
  schedule_tick();
}

net::GrpcPull WatchStream::pull(net::GrpcWriter& out) {
  const size_t full = out.size() + net::pull_bytes;
  for (; !answers_.empty(); answers_.pop_front()) out.write_proto(answers_.front());
  inbox_.take(woken_);
  for (const WatchId id : woken_) enqueue(id);
  if (progress_requested_ && !progress_ && in_history_ == 0) begin_progress();

  while (!ending_ && (progress_ || !queue_.empty())) {
    if (out.size() >= full) return net::Pull::more;
    if (progress_) {
      advance_progress(out);
      continue;
    }
    const WatchId id = queue_.front();
    queue_.pop_front();
    if (const auto found = slots_.find(id); found != slots_.end()) {
      found->second.queued = false;
      deliver(id, {}, out);
    }
  }
  if (ending_) return *ending_;
  return progress_requested_ && in_history_ == 0 ? net::Pull::more : net::Pull::idle;
}

bool WatchStream::still_allowed(Slot& slot) const {
  const uint64_t version = core_.policy.version();
  return std::exchange(slot.policy_version, version) == version ||
         core_.policy.may_read(slot.caller, slot.keys);
}

bool WatchStream::deliver(WatchId id, Revision up_to, net::GrpcWriter& out) {
  const auto found = slots_.find(id);
  if (found == slots_.end()) return true;
  Slot& slot = found->second;
  if (slot.in_history) return false;
  const Result<WatchUpdate> update = slot.watcher->poll({net::pull_bytes, up_to});
  if (!update) {
    ending_ = grpc_status(update.error());
    return true;
  }
  // Asked after the poll, so that nothing written after a right was taken away gets out.
  const bool allowed = still_allowed(slot);
  if (allowed && !update->batches.empty()) {
    head_.set_watch_id(id);
    head_.mutable_header()->set_revision(update->through.value);
    core_.stamp(*head_.mutable_header());
    const size_t fragment_bytes =
        slot.fragments ? core_.options.max_request_bytes : std::numeric_limits<size_t>::max();
    write_events(head_, update->batches, fragment_bytes, out);
    slot.had_events = true;
    slot.owes_notice = false;
  }
  if (!allowed || update->compacted) {
    out.write_proto(last_reply(id, allowed ? update->compacted : Revision{}));
    slots_.erase(found);
    return true;
  }

  if (update->needs_history) {
    read_history(id, slot);
  } else if (update->more) {
    enqueue(id);
  } else if (slot.owes_notice && !up_to && update->through.next() >= slot.start) {
    slot.owes_notice = false;
    out.write_proto(reply_for(id, update->through));
  }
  return update->through >= up_to || !(update->more || update->needs_history);
}

WatchStream::Reply WatchStream::last_reply(WatchId id, Revision compacted) const {
  Reply reply = reply_for(id);
  reply.set_canceled(true);
  // A client would resume from the header, past events that it has not had.
  reply.mutable_header()->set_revision(0);
  reply.set_compact_revision(compacted.value);
  if (!compacted) reply.set_cancel_reason(cancel_reason(denied().value()));
  return reply;
}

void WatchStream::read_history(WatchId id, Slot& slot) {
  slot.in_history = true;
  ++in_history_;
  // The task keeps the stream alive for as long as the watcher, which may call its inbox.
  std::ignore = core_.catch_up.submit(
      [stream = shared_from_this(), id, serial = slot.serial, watcher = slot.watcher]() mutable {
        if (!stream->exchange_->closed()) watcher->read_history();
        watcher.reset();
        stream->exchange_->post([stream, id, serial] { stream->resume(id, serial); });
      });
}

void WatchStream::resume(WatchId id, uint64_t serial) {
  --in_history_;
  // Meanwhile the client may have cancelled the watcher, and given its id to another.
  const auto found = slots_.find(id);
  if (found != slots_.end() && found->second.serial == serial) {
    found->second.in_history = false;
    enqueue(id);
  }
  exchange_->wake();
}

// A client resumes each watcher after the revision that it is given. As in etcd, the request is
// dropped if that would move one of them backwards.
void WatchStream::begin_progress() {
  Progress progress{core_.hub.revision()};
  // A commit is readable a moment before the hub has it, and a new watcher may have seen it.
  if (progress.revision < newest_created_) return;
  progress_requested_ = false;
  for (const auto& [id, slot] : slots_) {
    if (slot.start > progress.revision.next()) return;
    progress.behind.push_back(id);
  }
  if (!progress.behind.empty()) progress_ = std::move(progress);
}

void WatchStream::advance_progress(net::GrpcWriter& out) {
  if (progress_->behind.empty()) {
    if (!slots_.empty()) out.write_proto(reply_for(no_watch_id, progress_->revision));
    progress_.reset();
  } else if (deliver(progress_->behind.back(), progress_->revision, out)) {
    progress_->behind.pop_back();
  } else if (in_history_ > 0) {
    // The others must not wait for a watcher that is far behind. Start again when it is back.
    progress_.reset();
    progress_requested_ = true;
  }
}

void add_watch_method(Methods& methods, Core& core) {
  methods.stream<WatchStream>("etcdserverpb.Watch/Watch", "watch", core);
}

}  // namespace keelson::etcd
