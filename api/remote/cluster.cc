#include "api/remote/cluster.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "api/proto/status.h"

namespace keelson::remote {
namespace {

constexpr net::Duration retry_step = std::chrono::milliseconds(25);
constexpr net::Duration longest_retry_delay = std::chrono::milliseconds(500);
constexpr int probes_per_timeout = 3;

// A member that is cut off from its leader then refuses calls and ends watches, and does not hang.
net::Headers require_leader() { return {{"hasleader", "true"}}; }

// etcd's own words name neither its limits nor the flags that set them.
Error refusal_of(const net::GrpcStatus& status) {
  Error error = proto::to_error(static_cast<int>(status.code), status.message);
  if (status.message == "etcdserver: too many operations in txn request") {
    error.code = Code::too_large;
    error.message +=
        ". Nothing was written. One atomic change may touch as many objects as etcd's "
        "--max-txn-ops allows, 128 by default, counting their namespaces and definitions. Split "
        "it, or raise that flag on every member";
  } else if (error.code == Code::too_large) {
    error.message +=
        ". Nothing was written. One atomic change may hold as much as etcd's --max-request-bytes "
        "allows, 1.5 MiB by default. Split it, or raise that flag on every member";
  } else if (error.code == Code::quota_exceeded) {
    error.message +=
        ". Raise etcd's --quota-backend-bytes, or run `etcdctl compact` and `defrag`; then run "
        "`etcdctl alarm disarm`";
  }
  return error;
}

}  // namespace

struct Cluster::Request {
  std::string path;
  std::string message;
  Repeat repeat = Repeat::never;
  net::Clock::time_point deadline;
  Done<std::string> done;
  size_t failures = 0;
};

bool is_outage(const net::GrpcStatus& status) {
  using enum net::GrpcCode;
  // etcd reports some of its own timeouts, and a proposal that Raft dropped, as `unknown`.
  return status.code == unavailable || status.code == deadline_exceeded ||
         status.code == cancelled || status.code == internal ||
         (status.code == unknown && (status.message.find("context ") != std::string::npos ||
                                     status.message.starts_with("raft")));
}

Result<std::unique_ptr<Cluster>> Cluster::create(const Options& options) {
  if (options.endpoints.empty()) return fail(Code::invalid_argument, "no etcd endpoint was given");
  auto cluster = std::make_unique<Cluster>(options);
  const size_t count = options.endpoints.size();
  cluster->members_.resize(count);
  for (size_t member = 0; member < count; ++member) KEELSON_TRY(cluster->connect(member));
  // With one member there is nowhere else to go.
  for (size_t member = 0; count > 1 && member < count; ++member) {
    cluster->loop_.post([self = cluster.get(), member] { self->probe(member); });
  }
  return cluster;
}

Cluster::~Cluster() {
  loop_.run_and_wait([this] {
    closing_ = true;
    retries_.clear();
    for (Member& member : members_) member.next_probe.cancel();
  });
  for (Member& member : members_) member.channel.reset();
  loop_.stop();
}

// Letting go of the channel that was there ends its calls.
Result<> Cluster::connect(size_t member) {
  KEELSON_LET(made, net::GrpcChannel::create(
                        loop_, options_.endpoints[member],
                        {.tls = options_.tls, .connect_timeout = options_.connect_timeout}));
  std::shared_ptr<net::GrpcChannel> channel = std::move(made);
  const std::lock_guard lock(mutex_);
  members_[member].channel.swap(channel);
  members_[member].is_used = false;
  return {};
}

std::pair<size_t, std::shared_ptr<net::GrpcChannel>> Cluster::use_current() {
  const std::lock_guard lock(mutex_);
  members_[current_].is_used = true;
  return {current_, members_[current_].channel};
}

// A linearizable read, so that a member that has lost the others counts as silent too.
void Cluster::probe(size_t member) {
  if (closing_) return;
  proto::pb::RangeRequest request;
  request.set_key("/keelson/");
  request.set_count_only(true);
  members_[member].channel->start(
      "/etcdserverpb.KV/Range", request.SerializeAsString(),
      {require_leader(), options_.probe_timeout},
      [this, member, sent = net::Clock::now()](const net::GrpcReply& reply) {
        if (!closing_) on_probe(member, sent, reply.status);
      });
}

void Cluster::on_probe(size_t member, net::Clock::time_point sent, const net::GrpcStatus& status) {
  std::unique_lock lock(mutex_);
  Member& probed = members_[member];
  probed.next_probe =
      loop_.after(options_.probe_timeout / probes_per_timeout, [this, member] { probe(member); });
  probed.is_silent = is_outage(status);
  if (!probed.is_silent) {
    probed.heard = net::Clock::now();
    return;
  }
  // If all are slow, or this process was, breaking calls off would only lose their outcomes.
  const bool another_answers = std::ranges::any_of(
      members_, [&](const Member& other) { return !other.is_silent && other.heard > sent; });
  const bool gives_up =
      status.code == net::GrpcCode::deadline_exceeded && another_answers && probed.is_used;
  lock.unlock();
  leave(member);
  if (!gives_up) return;
  spdlog::warn("the etcd member at {} has stopped answering; using another",
               options_.endpoints[member].url());
  if (const Result<> made = connect(member); !made) spdlog::error("{}", made.error().message);
}

Result<> Cluster::note_revision(Revision revision, Revision seen_before) {
  if (!options_.refuse_going_back) return {};
  if (revision < seen_before) has_gone_back_ = true;
  if (has_gone_back_) return fail(Code::unavailable, "{}", going_back_advice(highest_));
  highest_ = std::max(highest_.load(), revision);  // Only the loop writes it.
  return {};
}

Cluster::Stream Cluster::open(std::string_view path, std::function<void()> on_ready) {
  const auto [member, channel] = use_current();
  return {channel->open(path, {.metadata = require_leader()}, std::move(on_ready)), member};
}

void Cluster::leave(size_t member) {
  const std::lock_guard lock(mutex_);
  if (current_ != member) return;
  const size_t count = members_.size();
  current_ = (member + 1) % count;
  for (size_t step = 1; step < count; ++step) {
    if (members_[(member + step) % count].is_silent) continue;
    current_ = (member + step) % count;
    return;
  }
}

void Cluster::send(std::string_view path, std::string message, Repeat repeat,
                   Done<std::string> done) {
  if (has_gone_back_) {
    return loop_.post([this, done = std::move(done)]() mutable {
      done(fail(Code::unavailable, "{}", going_back_advice(highest_)));
    });
  }
  attempt(std::make_unique<Request>(Request{std::string(path), std::move(message), repeat,
                                            net::Clock::now() + options_.request_timeout,
                                            std::move(done)}));
}

void Cluster::attempt(std::unique_ptr<Request> request) {
  const auto [member, channel] = use_current();
  const Request& sent = *request;
  channel->start(sent.path, sent.message, {require_leader(), sent.deadline - net::Clock::now()},
                 [this, used = member, request = std::move(request)](net::GrpcReply reply) mutable {
                   if (!closing_) on_reply(std::move(request), used, std::move(reply));
                 });
}

void Cluster::on_reply(std::unique_ptr<Request> request, size_t member, net::GrpcReply reply) {
  const net::GrpcStatus& status = reply.status;
  if (status.ok()) return request->done(std::move(reply.message));
  if (!is_outage(status)) return request->done(fail(refusal_of(status)));
  leave(member);
  if (request->repeat == Repeat::never && !reply.unsent) {
    return request->done(
        fail(Code::unavailable, "{}; the write may or may not have been made", status.message));
  }
  // The other members are tried at once; only a whole round of failures brings a pause.
  const auto rounds = static_cast<int>(++request->failures / members_.size());
  const net::Duration delay = std::min(rounds * retry_step, longest_retry_delay);
  if (net::Clock::now() + delay + retry_step >= request->deadline ||
      (rounds > 0 && options_.closing.stop_requested())) {
    return request->done(fail(Code::unavailable, "{}", status.message));
  }
  const auto place = retries_.emplace(retries_.end());
  *place = loop_.after(delay, [this, place, request = std::move(request)]() mutable {
    retries_.erase(place);
    attempt(std::move(request));
  });
}

Error Cluster::unreadable_reply() {
  return {Code::unavailable, "the server's reply is not a message of etcd's protocol"};
}

}  // namespace keelson::remote
