// The faults that may lose nothing: kills, freezes, partitions, power cuts, full disks and clocks.
#include <absl/strings/str_join.h>
#include <absl/time/time.h>

#include <csignal>

#include "tools/drill/engine/stage.h"
#include "tools/drill/steps/host.h"
#include "tools/drill/steps/steps.h"

namespace keelson::drill {
namespace {

// Injects a fault, and tells the stage how to undo it.
using Strike = std::function<Result<>(Stage&, Actor&)>;

// With `for`, the fault is lifted within its step.
Step fault_step(Arguments& arguments, const std::string& kind, const std::string& actor,
                Strike strike) {
  const std::optional<Interval> length =
      arguments.has("for") ? std::optional(arguments.interval("for")) : std::nullopt;
  return [=, strike = std::move(strike)](Drill& drill) -> Result<> {
    Stage& stage = Stage::of(drill);
    Actor& victim = drill.actor(actor);
    KEELSON_TRY(strike(stage, victim));
    if (!length) return {};
    KEELSON_TRY(drill.sleep(length->draw(drill)));
    return stage.lift({kind}, &victim);
  };
}

bool read_whole_machine(Arguments& arguments) {
  return arguments.choice("what", {"program", "machine"}) == "machine";
}

void note_down(Stage& stage, const std::string& kind, Actor& actor, std::string text) {
  stage.inflict(kind, actor, std::move(text), [&actor] { return actor.start(); });
}

Step read_kill(Arguments& arguments) {
  const bool whole = read_whole_machine(arguments);
  return fault_step(arguments, "kill", arguments.actor(), [whole](Stage& stage, Actor& actor) {
    if (whole) actor.power_off();
    return actor.stop(SIGKILL).map(
        [&] { note_down(stage, "kill", actor, whole ? "kill -9 of every process" : "kill -9"); });
  });
}

Step read_stop(Arguments& arguments) {
  return fault_step(arguments, "stop", arguments.actor(), [](Stage& stage, Actor& actor) {
    return actor.stop(SIGTERM).map([&] { note_down(stage, "stop", actor, "stopped by SIGTERM"); });
  });
}

Step read_power_loss(Arguments& arguments) {
  return fault_step(arguments, "power-loss", arguments.actor("actor", {Ability::disk}),
                    [](Stage& stage, Actor& actor) -> Result<> {
                      KEELSON_LET(host, Host::of(actor));
                      KEELSON_LET(text, host->lose_power());
                      note_down(stage, "power-loss", actor, std::move(text));
                      return {};
                    });
}

Step read_start(Arguments& arguments) {
  return [name = arguments.actor()](Drill& drill) -> Result<> {
    Actor& actor = drill.actor(name);
    KEELSON_TRY(Stage::of(drill).lift({"kill", "stop", "power-loss"}, &actor));
    if (actor.running()) return {};
    KEELSON_TRY(actor.start());
    drill.say("started " + name);
    return {};
  };
}

Step read_freeze(Arguments& arguments) {
  const bool whole = read_whole_machine(arguments);
  return fault_step(arguments, "freeze", arguments.actor(), [whole](Stage& stage, Actor& actor) {
    actor.freeze(whole);
    stage.inflict("freeze", actor, whole ? "SIGSTOP of every process" : "SIGSTOP", [&actor] {
      actor.thaw();
      return Result<>();
    });
    return Result<>();
  });
}

Step read_partition(Arguments& arguments) {
  const std::string actor = arguments.actor();
  Words others = arguments.words("from", Words());
  for (const std::string& other : others) arguments.use("from", "actor", other);
  const bool silent = arguments.choice("how", {"silent", "refusing"}) == "silent";
  const std::string text =
      fmt::format("cut off from {}, {}", others.empty() ? "everyone" : absl::StrJoin(others, ", "),
                  silent ? "in silence" : "with connections refused");
  if (others.empty()) others.emplace_back();
  return fault_step(arguments, "partition", actor, [=](Stage& stage, Actor& victim) {
    std::vector<std::function<void()>> mends;
    mends.reserve(others.size());
    for (const std::string& other : others) {
      mends.push_back(stage.cut(actor, other, silent ? LinkState::silent : LinkState::refusing));
    }
    stage.inflict("partition", victim, text, [&stage, actor, others, mends]() -> Result<> {
      for (const auto& mend : mends) mend();
      // A link may have been made while the partition lasted, so only now is this certain.
      for (const std::string& other : others) {
        if (stage.has_link(actor, other)) continue;
        return fail(
            Code::failed_precondition,
            "the partition cut nothing: {} reaches {} through no load or $(drill.link.NAME)",
            other.empty() ? "everyone" : other, actor);
      }
      return {};
    });
    return Result<>();
  });
}

constexpr const char* ballast_key = "/drill-ballast";

Result<> write_ballast(Actor& actor) {
  constexpr int most_writes = 1024;
  const std::string ballast(size_t{512} << 10, 'x');
  KEELSON_LET(kv, actor.kv());
  for (int i = 0; i < most_writes; ++i) KEELSON_TRY(kv->commit(Txn{}.put(ballast_key, ballast)));
  return {};
}

// A store takes its log's space ahead of need, so a full disk shows only once that is used up. A
// write that merely times out shows nothing: Keelson must name the disk, and etcd must end.
Result<std::string> write_until_refused(Stage& stage, Actor& actor) {
  Result<> written;
  KEELSON_TRY(stage.retry([&]() -> Result<> {
    written = write_ballast(actor);
    const bool is_settled = written || written.error().code == Code::disk_full || !actor.running();
    return is_settled ? Result<>() : written;
  }));
  if (!written) return written.error().message;
  return fail(Code::internal, "the full disk refuses no write of {}", actor.last_words());
}

// A full disk still takes deletions, so only a put shows that the store has noticed the room.
Result<> free_disk(Stage& stage, Host& host) {
  KEELSON_TRY(host.set_disk_full(false));
  if (!host.running() || host.frozen()) return {};
  return stage.retry([&]() -> Result<> {
    KEELSON_LET(kv, host.kv());
    KEELSON_TRY(kv->commit(Txn{}.put(ballast_key, "")));
    KEELSON_TRY(kv->commit(Txn{}.erase(ballast_key)));
    return {};
  });
}

Step read_disk_full(Arguments& arguments) {
  return fault_step(arguments, "disk-full", arguments.actor("actor", {Ability::disk}),
                    [](Stage& stage, Actor& actor) -> Result<> {
                      KEELSON_LET(host, Host::of(actor));
                      KEELSON_TRY(host->set_disk_full(true));
                      stage.inflict("disk-full", actor, "the disk is full",
                                    [&stage, host] { return free_disk(stage, *host); });
                      if (!actor.running() || actor.frozen()) return {};
                      KEELSON_LET(refusal, write_until_refused(stage, actor));
                      stage.say("a write fails: " + refusal);
                      return {};
                    });
}

Step read_clock(Arguments& arguments) {
  const bool back = arguments.has("back");
  if (back == arguments.has("ahead")) arguments.refuse("back", "or `ahead` is needed, not both");
  const Interval by = arguments.interval(back ? "back" : "ahead", Duration{});
  return fault_step(arguments, "clock", arguments.actor("actor", {Ability::clock}),
                    [back, by](Stage& stage, Actor& actor) -> Result<> {
                      KEELSON_LET(host, Host::of(actor));
                      const auto leap = std::chrono::ceil<std::chrono::seconds>(by.draw(stage));
                      KEELSON_TRY(host->set_clock(back ? -leap : leap));
                      stage.inflict("clock", actor,
                                    fmt::format("the clock is {} {}",
                                                absl::FormatDuration(absl::FromChrono(leap)),
                                                back ? "behind" : "ahead"),
                                    [host] { return host->set_clock({}); });
                      return {};
                    });
}

// With no actor, it lifts these faults from all.
std::function<Step(Arguments&)> lifter(Words kinds) {
  return [kinds = std::move(kinds)](Arguments& arguments) -> Step {
    const std::string actor = arguments.has("actor") ? arguments.actor() : "";
    return [kinds, actor](Drill& drill) {
      return Stage::of(drill).lift(kinds, actor.empty() ? nullptr : &drill.actor(actor));
    };
  };
}

// Whatever the expression gives, only a process of the lab is signalled.
Step read_signal(Arguments& arguments) {
  static const std::map<std::string, int> numbers = {
      {"KILL", SIGKILL}, {"TERM", SIGTERM}, {"INT", SIGINT},   {"HUP", SIGHUP},
      {"STOP", SIGSTOP}, {"CONT", SIGCONT}, {"USR1", SIGUSR1}, {"USR2", SIGUSR2}};
  const Condition which = arguments.condition("pid");
  const std::string name =
      arguments.choice("signal", {"KILL", "TERM", "INT", "HUP", "STOP", "CONT", "USR1", "USR2"});
  return [which, name](Drill& drill) -> Result<> {
    KEELSON_LET(pid, which.evaluate(drill));
    for (const Actor* actor : drill.actors()) {
      for (const shim::Identity& process : actor->processes()) {
        if (pid != process.pid) continue;
        const auto end = drill.begin_fault("signal", actor->name(),
                                           fmt::format("SIG{} to pid {}", name, process.pid));
        shim::send_signal(process, numbers.at(name));
        end();
        return {};
      }
    }
    return fail(Code::not_found, "`{}` is {}, which is no living process of this drill",
                which.source(), pid.dump());
  };
}

}  // namespace

void add_fault_steps(Registry& registry) {
  registry.steps["start"] = {"actor", read_start};
  registry.steps["stop"] = {"actor", read_stop};
  registry.steps["kill"] = {"actor", read_kill};
  registry.steps["powerLoss"] = {"actor", read_power_loss};
  registry.steps["freeze"] = {"actor", read_freeze};
  registry.steps["thaw"] = {"actor", lifter({"freeze"})};
  registry.steps["partition"] = {"actor", read_partition};
  registry.steps["heal"] = {"actor", lifter({"partition"})};
  registry.steps["diskFull"] = {"actor", read_disk_full};
  registry.steps["freeDisk"] = {"actor", lifter({"disk-full"})};
  registry.steps["clock"] = {"", read_clock};
  registry.steps["resetClock"] = {"actor", lifter({"clock"})};
  registry.steps["signal"] = {"pid", read_signal};
}

}  // namespace keelson::drill
