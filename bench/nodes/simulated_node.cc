#include "bench/nodes/simulated_node.h"

#include <algorithm>
#include <utility>

#include "api/client/remote_client.h"
#include "api/resource/wire.h"
#include "controllers/process/kind.h"
#include "controllers/reach/switchboard.h"
#include "tests/support/check.h"

namespace keelson::bench {
namespace {

using resource::Json;
constexpr std::chrono::seconds node_patience{60};

}  // namespace

SimulatedNode::SimulatedNode(const std::string& url, const access::Credential& credential,
                             Tally& tally)
    : name_(credential.subject),
      tally_(tally),
      connection_(test::must(client::Connection::open(
          {.servers = {url}, .tls = {.ca_pem = credential.ca_pem}, .token = credential.secret}))),
      link_(node::make_link(connection_)),
      thread_([this](const std::stop_token& stop) {
        const Result<> ran = run(stop);
        const std::lock_guard lock(tally_.mutex);
        if (!ran && !stop.stop_requested()) tally_.failure = name_ + ": " + ran.error().message;
      }) {}

Result<> SimulatedNode::run(const std::stop_token& stop) {
  KEELSON_TRY(open_streams(stop));
  while (!stop.stop_requested()) {
    if (net::Clock::now() >= next_beat_) KEELSON_TRY(beat(stop));
    if (tally_.may_start && !waiting_.empty()) {
      KEELSON_TRY(start(waiting_.back(), stop));
      waiting_.pop_back();
      continue;
    }
    constexpr std::chrono::milliseconds eagerness{250};
    const net::Duration until_beat = next_beat_ - net::Clock::now();
    const auto line = streams_.back()->read_line(
        waiting_.empty() ? until_beat : std::min<net::Duration>(until_beat, eagerness));
    if (!line && line.error().code == Code::timeout) continue;
    if (!line || !*line) return fail(Code::unavailable, "its watch has ended");
    if (!(*line)->empty()) KEELSON_TRY(take_event(**line));
  }
  return {};
}

Result<> SimulatedNode::open_streams(const std::stop_token& stop) {
  const std::vector<std::pair<resource::Type, std::string>> watched = {
      {resource::types::namespaces(), ""},
      {resource::types::secrets(), ""},
      {resource::types::config_maps(), ""},
      {{"keelson.dev", "v1", "services"}, ""},
      {{"keelson.dev", "v1", "volumes"}, "spec.node=" + name_},
      {controllers::type_of<process::Process>(), "status.node=" + name_}};
  KEELSON_LET(line, connection_->stream({.target = std::string(reach::calls_path), .stop = stop}));
  streams_.push_back(std::move(line));
  for (const auto& [type, fields] : watched) {
    KEELSON_LET(watch,
                connection_->stream(
                    {.target = client::watch_target(type, {.fields = fields}, {}), .stop = stop}));
    streams_.push_back(std::move(watch));
  }
  return {};
}

Result<> SimulatedNode::take_event(const std::string& line) {
  KEELSON_LET(event, resource::wire::decode_event(Json::parse(line)));
  const controllers::Key key{std::string(resource::namespace_of(event.object)),
                             std::string(resource::name_of(event.object))};
  if (event.type == resource::EventType::deleted)
    return fail(Code::internal, "{} was taken away", key.text());
  if (event.type != resource::EventType::added) return {};
  waiting_.push_back(key);
  ++tally_.placed;
  return {};
}

node::Message SimulatedNode::next_message() {
  return {.node = name_, .machine = name_, .boot = "first", .stamp = ++stamp_};
}

Result<> SimulatedNode::beat(const std::stop_token& stop) {
  constexpr node::Resources capacity{64'000, int64_t{256} << 30};
  node::Message message = next_message();
  message.report =
      node::Report{{"127.0.0.1", capacity, {{"pool", "simulated"}}}, holds_, highest_token_};
  const auto sent = net::Clock::now();
  KEELSON_LET(answer, link_(message, node_patience, stop));
  const net::Duration latency = net::Clock::now() - sent;
  if (!answer.refusal.empty()) {
    if (is_accepted_) return fail(Code::unavailable, "a heartbeat was refused: {}", answer.why);
    next_beat_ = sent + std::chrono::milliseconds(100);
    return {};
  }
  if (!std::exchange(is_accepted_, true)) ++tally_.accepted;
  next_beat_ = sent + std::chrono::milliseconds(answer.renew_ms);
  const std::lock_guard lock(tally_.mutex);
  tally_.heartbeats.push_back(latency);
  return {};
}

resource::Reply<Revision> SimulatedNode::patch(const controllers::Key& key, Json body,
                                               resource::Subresource part) const {
  resource::Commit commit;
  commit.writes.push_back(resource::Write::patch(
      {controllers::type_of<process::Process>(), key.ns, key.name}, std::move(body), part));
  commit.writes.back().manager = "process";
  KEELSON_LET(written, connection_
                           ->post(std::string(resource::wire::commit_path),
                                  resource::wire::encode(std::move(commit)))
                           .and_then(resource::wire::decode_results));
  return written.front().revision;
}

// What an agent asks of the server for one start.
Result<> SimulatedNode::start(const controllers::Key& key, const std::stop_token& stop) {
  KEELSON_LET(version, patch(key, {{"metadata", {{"finalizers", {process::process_finalizer}}}}},
                             resource::Subresource::none));
  node::Message message = next_message();
  message.claim = node::Hold{key.ns, key.name, true};
  message.version = version.value;
  KEELSON_LET(answer, link_(message, node_patience, stop));
  if (!answer.refusal.empty())
    return fail(Code::unavailable, "a claim was refused: {}", answer.why);
  holds_.push_back(*message.claim);
  highest_token_ = std::max(highest_token_, answer.token);
  const Json ready = {
      {"type", process::ready_condition}, {"status", "True"}, {"observedGeneration", 1}};
  KEELSON_TRY(patch(key,
                    {{"status",
                      {{"phase", "Running"},
                       {"pid", 1},
                       {"fenced", true},
                       {"fencingToken", answer.token},
                       {"observedGeneration", 1},
                       {"conditions", Json::array({ready})}}}},
                    resource::Subresource::status));
  ++tally_.started;
  return {};
}

}  // namespace keelson::bench
