#include "tools/client/wait.h"

#include <algorithm>
#include <thread>

#include "tools/client/output.h"

namespace keelson::cli {
namespace {

using State = Readiness::State;
using WaitClock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds first_pause{2};
constexpr std::chrono::milliseconds longest_pause{200};
constexpr std::chrono::seconds silent_time{1};

std::string condition_text(const Json& condition) {
  const auto field = [&](const char* name) {
    return resource::text_of(resource::member(condition, name));
  };
  const std::string_view detail = field("message").empty() ? field("reason") : field("message");
  return fmt::format("{} is {}{}{}", field("type"), field("status"), detail.empty() ? "" : ": ",
                     detail);
}

bool holds_up(const Json& condition) {
  const Json& type = resource::member(condition, "type");
  const bool is_true = resource::member(condition, "status") == "True";
  if (type == "Ready" || type == "Established" || type == "Reconciled") return !is_true;
  return is_true && (type == "Reconciling" || type == "Stalled");
}

Readiness look_at(const Session& session, const Awaited& awaited) {
  const Named& object = awaited.object;
  if (!awaited.deleted && !object.kind.has_status) return {};
  const auto live = session.client->find(object.ref());
  if (!live) {
    const bool may_pass = live.error().reason == resource::Reason::unavailable;
    return {may_pass ? State::pending : State::failed, live.error().message};
  }
  if (awaited.deleted) {
    return *live && resource::uid_of(**live) == awaited.uid ? deletion_of(**live) : Readiness{};
  }
  if (!*live) return {State::failed, "it has been deleted"};
  Readiness readiness = readiness_of(object.kind, **live);
  if (readiness.state == State::ready || object.ns.empty()) return readiness;
  // No controller acts in an inert namespace, so there is nothing to wait for.
  const auto home = session.client->get({resource::types::namespaces(), "", object.ns});
  return home && resource::is_inert(*home) ? Readiness{} : readiness;
}

Readiness await_one(const Session& session, const Awaited& awaited,
                    WaitClock::time_point deadline) {
  const auto speak_from = WaitClock::now() + silent_time;
  std::string last_said;
  for (auto pause = first_pause;; pause = std::min(2 * pause, longest_pause)) {
    Readiness readiness = look_at(session, awaited);
    if (readiness.state != State::pending || WaitClock::now() >= deadline) return readiness;
    if (WaitClock::now() >= speak_from && readiness.why != last_said) {
      last_said = readiness.why;
      note(fmt::format("waiting for {}: {}", session.describe(awaited.object), last_said));
    }
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace

Readiness readiness_of(const resource::KindInfo& kind, const Json& object) {
  if (!kind.has_status) return {};
  const Json& status = resource::member(object, "status");
  if (status.empty()) return {State::pending, "no controller has reported on it yet"};
  const auto is_behind = [&](const Json& report) {
    const Json& seen = resource::member(report, "observedGeneration");
    return seen.is_number() && seen < resource::member(object, "metadata", "generation");
  };
  Readiness behind{State::pending, "its controller has not seen the change yet"};
  if (is_behind(status)) return behind;
  const Json& phase = resource::member(status, "phase");
  if (phase == "Succeeded") return {};
  for (const Json& condition : resource::member(status, "conditions")) {
    if (resource::member(condition, "type") == "Ready" && is_behind(condition)) return behind;
    if (holds_up(condition))
      return {phase == "Failed" ? State::failed : State::pending, condition_text(condition)};
  }
  if (phase == "Pending") return {State::pending, "its phase is Pending"};
  return phase == "Failed" ? Readiness{State::failed, "its phase is Failed"} : Readiness{};
}

Readiness deletion_of(const Json& object) {
  const Json& finalizers = resource::member(object, "metadata", "finalizers");
  return {State::pending, finalizers.empty() ? "it is still being deleted"
                                             : "its deletion waits for " + finalizers.dump()};
}

Result<> wait_for(const Session& session, const std::vector<Awaited>& objects,
                  std::chrono::seconds timeout) {
  const auto deadline = WaitClock::now() + timeout;
  std::string problems;
  for (const Awaited& awaited : objects) {
    const Readiness readiness = await_one(session, awaited, deadline);
    if (readiness.state == State::ready) continue;
    problems += fmt::format("\n  {} {}: {}", session.describe(awaited.object),
                            readiness.state == State::failed ? "failed" : "timed out",
                            escaped(readiness.why));
  }
  if (problems.empty()) return {};
  return fail(Code::timeout, "the change is stored, but has not taken effect:{}", problems);
}

}  // namespace keelson::cli
