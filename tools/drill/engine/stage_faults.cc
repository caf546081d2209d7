// A stage's faults, the links that they cut, and the load that shows when they are over.
#include <absl/algorithm/container.h>

#include "api/remote/remote_kv.h"
#include "tools/drill/engine/stage.h"

namespace keelson::drill {

std::function<void()> Stage::begin_fault(std::string kind, std::string actor, std::string text) {
  const std::lock_guard lock(mutex_);
  const std::uint64_t number = ++faults_begun_;
  open_faults_[number] = {
      .name = std::move(kind), .text = fmt::format("{}: {}", actor, text), .begin = history_.now()};
  return [this, number] {
    const std::lock_guard ending(mutex_);
    const auto fault = open_faults_.extract(number);
    if (!fault) return;
    const Span& span = fault.mapped();
    history_.record(Span::Kind::fault, span.name, span.text, span.begin);
  };
}

void Stage::inflict(const std::string& kind, Actor& actor, std::string text,
                    std::function<Result<>()> undo) {
  faults_.push_back(
      {kind, &actor, begin_fault(kind, actor.name(), std::move(text)), std::move(undo)});
}

Result<> Stage::lift(const Words& kinds, const Actor* actor) {
  for (size_t i = faults_.size(); i-- > 0;) {
    if (actor != nullptr && faults_[i].actor != actor) continue;
    if (!kinds.empty() && !absl::c_linear_search(kinds, faults_[i].kind)) continue;
    const Fault fault = std::move(faults_[i]);
    faults_.erase(faults_.begin() + static_cast<std::ptrdiff_t>(i));
    fault.end();
    const Elapsed lifted = history_.now();
    KEELSON_TRY(fault.undo());
    KEELSON_TRY(await_recovery(*fault.actor, fault.kind, lifted));
  }
  return {};
}

bool Stage::suffers(const Actor& actor, std::string_view kind) const {
  return absl::c_any_of(faults_, [&](const Fault& fault) {
    return fault.actor == &actor && (kind.empty() || fault.kind == kind);
  });
}

Result<> Stage::await_recovery(const Actor& actor, const std::string& kind, Elapsed since) {
  if (suffers(actor)) return {};
  const bool awaits_writes = load_on(actor) != nullptr && faults_.empty();
  if (awaits_writes) KEELSON_TRY(await_writes(1));
  history_.record(Span::Kind::recovery, kind,
                  actor.name() + (awaits_writes ? " takes writes again" : " is back"), since);
  return {};
}

Result<net::Endpoint> Stage::open_link(const Ends& ends, net::Endpoint listen,
                                       const net::Endpoint& target) {
  const std::lock_guard lock(mutex_);
  if (!links_.contains(ends)) {
    KEELSON_LET(proxy, Proxy::open(std::move(listen), target));
    links_[ends] = std::move(proxy);
    apply_cuts();
  }
  return links_[ends]->endpoint();
}

Result<net::Endpoint> Stage::link(const std::string& from, const std::string& to) {
  KEELSON_LET(target, actor(to).address());
  return open_link({from, to}, {.host = "127.0.0.1", .tls = target.tls}, target);
}

std::function<void()> Stage::cut(std::string one, std::string other, LinkState state) {
  const std::lock_guard lock(mutex_);
  const auto made = cuts_.emplace(cuts_.end(), Ends(std::move(one), std::move(other)), state);
  apply_cuts();
  return [this, made] {
    const std::lock_guard mending(mutex_);
    cuts_.erase(made);
    apply_cuts();
  };
}

bool Stage::covers(const Ends& cut, const Ends& link) {
  const auto one_way = [&](const std::string& one, const std::string& other) {
    return cut.first == one && (cut.second.empty() || cut.second == other);
  };
  return one_way(link.first, link.second) || one_way(link.second, link.first);
}

bool Stage::has_link(const std::string& one, const std::string& other) const {
  const std::lock_guard lock(mutex_);
  for (const auto& [ends, proxy] : links_) {
    if (covers({one, other}, ends)) return true;
  }
  return false;
}

void Stage::apply_cuts() {
  for (const auto& [ends, proxy] : links_) {
    LinkState state = LinkState::open;
    for (const auto& [cut, how] : cuts_) {
      if (covers(cut, ends)) state = how;
    }
    proxy->set(state);
  }
}

Result<> Stage::start_load() {
  if (!script_.load) return {};
  remote::Options options{.connect_timeout = std::chrono::seconds(1),
                          .request_timeout = std::chrono::seconds(2)};
  for (const std::string& name : script_.load_actors) {
    // A Unix socket in the lab, since a port would make every local user the server's owner.
    const Actor& server = actor(name);
    KEELSON_TRY(Files().make_directories(server.directory()));
    KEELSON_LET(near, open_link({std::string(load_name), name},
                                {.unix_path = server.directory() / "load.sock"}, server.socket()));
    options.endpoints.push_back(near);
  }
  KEELSON_LET(kv, remote::make_kv(options));
  load_kv_ = std::move(kv);
  LoadOptions load = *script_.load;
  load.seed = seed_;
  KEELSON_TRY(retry([&]() -> Result<> {
    KEELSON_LET(started, Load::start(*load_kv_, load, history_));
    load_ = std::move(started);
    return {};
  }));
  return await_writes(1);
}

Load* Stage::load_on(const Actor& actor) const {
  return absl::c_linear_search(script_.load_actors, actor.name()) ? load_.get() : nullptr;
}

Result<> Stage::await_writes(std::int64_t count) {
  const std::int64_t goal = load_->acknowledged() + count;
  for (std::int64_t seen = goal - count; seen < goal; seen = load_->acknowledged()) {
    Result<> sound;
    KEELSON_TRY(retry([&]() -> Result<> {
      sound = check_actors();
      if (!sound || load_->acknowledged() > seen) return {};
      return fail(Code::timeout, "no write succeeds on {}",
                  actor(script_.load_actors.front()).last_words());
    }));
    KEELSON_TRY(sound);
  }
  return {};
}

}  // namespace keelson::drill
