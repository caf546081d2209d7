// The kinds of actor: `keelson serve`, `keelson etcd`, the real etcd, and any program.
#include <absl/algorithm/container.h>
#include <sys/resource.h>

#include <csignal>

#include "api/net/http_client.h"
#include "api/net/socket.h"
#include "controllers/shim/posix.h"
#include "tools/drill/engine/stage.h"
#include "tools/drill/steps/flags.h"
#include "tools/drill/steps/host.h"
#include "tools/drill/steps/instruments.h"
#include "tools/drill/steps/steps.h"

namespace keelson::drill {
namespace {

bool needs(Drill& drill, const Actor& actor, Ability ability) {
  return Stage::of(drill).script().role(actor.name())->used.contains(ability);
}

// `words`, then the flags that every store of Keelson's takes, then the user's.
Result<Words> with_flags(Drill& drill, const Actor& actor, Words words, const Words& flags) {
  words.push_back("--data-dir=" + actor.data_dir().string());
  if (needs(drill, actor, Ability::rewind))
    words.push_back("--archive=" + archive_of(actor).string());
  KEELSON_LET(more, drill.expand_words(flags, actor.name()));
  absl::c_move(more, std::back_inserter(words));
  return words;
}

class ServerActor final : public Host {
 public:
  ServerActor(Drill& drill, const std::string& name, Words flags)
      : Host(drill, name), flags_(std::move(flags)) {}

  [[nodiscard]] Result<net::Endpoint> address() const override {
    KEELSON_LET(endpoint, Actor::address());
    endpoint.tls = true;
    return endpoint;
  }

  Result<std::string> lose_power() override {
    constexpr std::uint64_t most_changes = 8;
    if (running()) {
      thaw();
      settings_.cut_after = static_cast<std::int64_t>(drill().random()() % most_changes);
      ++settings_.serial;
      KEELSON_TRY(settings_.write(directory()));
      settings_.cut_after = -1;
      if (child()->wait(default_patience) != 128 + SIGKILL) {
        return fail(Code::internal, "cannot cut the power of {}", last_words());
      }
    }
    power_off();
    return "the power fails, and what was not synced is kept, dropped or torn";
  }

  Result<> set_disk_full(bool full) override {
    settings_.disk_full = full;
    settings_.disk_capacity = bytes_below(store_path(data_dir()));
    return publish();
  }

  Result<> set_clock(Duration offset) override {
    settings_.clock_offset_micros = offset.count();
    return publish();
  }

 private:
  Result<Command> command() override {
    Words first = {"serve"};
    KEELSON_LET(endpoint, address());
    if (!has_flag(flags_, "listen")) first.push_back("--listen=" + endpoint.authority());
    KEELSON_LET(words, with_flags(drill(), *this, std::move(first), flags_));

    const Stage& stage = Stage::of(drill());
    settings_.passive = stage.script().is_passive();
    settings_.faulty_disk = needs(drill(), *this, Ability::disk);
    const bool is_plain = stage.registry().is_keelson && !settings_.passive &&
                          !settings_.faulty_disk && !needs(drill(), *this, Ability::clock);
    if (is_plain) return Command{drill().keelson(words)};

    // FaultFiles keeps what has been removed beside its root, and a kill leaves that there.
    KEELSON_LET(names, Files().list(directory()));
    for (const std::string& each : names) {
      if (each.starts_with("data.removed-")) KEELSON_TRY(Files().remove_all(directory() / each));
    }
    settings_.seed = drill().random()();
    settings_.world = drill().shared();
    KEELSON_TRY(settings_.write(directory()));
    return Command{drill().workload("keelson", words), {{instruments_variable, directory()}}};
  }

  // A server that is down or frozen reads the settings when it comes back.
  Result<> publish() {
    ++settings_.serial;
    KEELSON_TRY(Files().make_directories(directory()));
    KEELSON_TRY(settings_.write(directory()));
    return drill().retry([&]() -> Result<> {
      if (!running() || frozen() || settings_.is_in_force(directory())) return {};
      return fail(Code::timeout, "no answer from {}", last_words());
    });
  }

  const Words flags_;
  Instruments settings_;
};

// A store asks for no credentials, so it gets a port only if another actor is given a link to it.
class StoreActor final : public Actor {
 public:
  StoreActor(Drill& drill, const std::string& name, Words flags)
      : Actor(drill, name), flags_(std::move(flags)) {}

  [[nodiscard]] Result<net::Endpoint> address() const override {
    return net::Endpoint{.unix_path = directory() / "client.sock"};
  }

 private:
  Result<Command> command() override {
    KEELSON_LET(words, with_flags(drill(), *this,
                                  {"etcd", "--listen-client-urls=unix://client.sock"}, flags_));
    return Command{drill().keelson(words)};
  }

  const Words flags_;
};

class EtcdActor final : public Host {
 public:
  EtcdActor(Drill& drill, const std::string& name, Words flags)
      : Host(drill, name), flags_(std::move(flags)) {}

  [[nodiscard]] net::Endpoint socket() const override {
    return {.unix_path = directory() / client_socket};
  }
  [[nodiscard]] Result<net::Endpoint> address() const override { return socket(); }

  Result<> back_up(const Path& file) override {
    return run_tool({"etcdctl", "--endpoints=" + url(client_socket), "--dial-timeout=30s",
                     "snapshot", "save", file});
  }

  // As etcd's manual has it, with none of the flags for which one must guess what was lost.
  Result<> restore(const Path& source, const Words& /*flags*/) override {
    KEELSON_TRY(Files().make_directories(directory()));
    KEELSON_TRY(Files().remove_all(data_dir()));
    return run_tool(as_member({"etcdutl", "snapshot", "restore", source}));
  }

  Result<std::string> lose_power() override {
    power_off();
    return "kill -9 stands in for a power cut, since etcd's unsynced writes cannot be reached";
  }

  // With no file allowed a single byte, each write fails as on a full disk. etcd then ends.
  Result<> set_disk_full(bool full) override {
    if (!full) {
      power_off();
      return start();
    }
    const rlimit nothing{};
    if (!running() || ::prlimit(child()->pid(), RLIMIT_FSIZE, &nothing, nullptr) == 0) return {};
    return fail(Code::io, "cannot limit etcd's files: {}", shim::errno_text());
  }

  Result<> set_clock(Duration /*offset*/) override {
    return fail(Code::unsupported, "etcd's clock cannot be changed");
  }

 private:
  // etcd wants the form HOST:PORT even of a Unix socket, which is then a file of that name.
  static constexpr const char* client_socket = "client.sock:1";
  static constexpr const char* peer_socket = "peer.sock:2";
  static std::string url(const std::string& name) { return "unix://" + name; }

  [[nodiscard]] const Path& binary() const { return Stage::of(drill()).script().options.etcd; }

  [[nodiscard]] Words as_member(Words words) const {
    words.insert(words.end(), {"--data-dir=" + data_dir().string(), "--name=drill",
                               "--initial-cluster=drill=" + url(peer_socket),
                               "--initial-advertise-peer-urls=" + url(peer_socket)});
    return words;
  }

  Result<> run_tool(Words words) {
    words[0] = binary().parent_path() / words[0];
    KEELSON_TRY(
        drill().run({.words = std::move(words), .directory = directory()}, std::chrono::hours(1)));
    return {};
  }

  Result<Command> command() override {
    Words words = as_member({binary(), "--listen-client-urls=" + url(client_socket),
                             "--advertise-client-urls=" + url(client_socket),
                             "--listen-peer-urls=" + url(peer_socket), "--log-level=warn"});
    KEELSON_LET(more, drill().expand_words(flags_, name()));
    absl::c_move(more, std::back_inserter(words));
    return Command{std::move(words)};
  }

  // Releases before 3.5.11 have no /readyz.
  bool is_ready() override {
    const auto http = net::HttpClient::create(socket());
    if (!http) return false;
    const auto reply = (*http)->send(
        {.target = "/health", .timeout = std::chrono::seconds(5), .stop = drill().stop_token()});
    return reply && reply->status == 200;
  }

  const Words flags_;
};

struct ProgramSpec {
  Words words;
  std::map<std::string, std::string> environment;
  bool listens = false;
};

class ProgramActor final : public Actor {
 public:
  ProgramActor(Drill& drill, const std::string& name, ProgramSpec spec)
      : Actor(drill, name), spec_(std::move(spec)) {}

 private:
  Result<Command> command() override {
    KEELSON_LET(words, drill().expand_words(spec_.words, name()));
    Command command{std::move(words)};
    for (const auto& [variable, text] : spec_.environment) {
      KEELSON_LET(value, drill().expand_words({text}, name()));
      command.environment[variable] = value.front();
    }
    return command;
  }

  bool is_ready() override {
    if (!spec_.listens) return true;
    const auto deadline = net::Clock::now() + std::chrono::seconds(1);
    const Result<net::Endpoint> endpoint = address();
    return endpoint && net::connect_socket(*endpoint, deadline, drill().stop_token());
  }

  const ProgramSpec spec_;
};

template <typename Kind>
MakeActor read_server(Arguments& arguments) {
  return [flags = read_flags(arguments)](Drill& drill, const std::string& name) {
    return std::make_unique<Kind>(drill, name, flags);
  };
}

MakeActor read_program(Arguments& arguments) {
  ProgramSpec spec{arguments.words("command"), arguments.texts("env"), arguments.flag("listens")};
  return [spec = std::move(spec)](Drill& drill, const std::string& name) {
    return std::make_unique<ProgramActor>(drill, name, spec);
  };
}

}  // namespace

Result<Host*> Host::of(Actor& actor) {
  if (auto* host = dynamic_cast<Host*>(&actor)) return host;
  return fail(Code::unsupported, "the disk and clock of {} are out of reach", actor.name());
}

void add_actor_kinds(Registry& registry) {
  using enum Ability;
  registry.actors["server"] = {{objects, keys, backups, rewind, disk, clock},
                               read_server<ServerActor>};
  registry.actors["store"] = {{keys, backups, rewind}, read_server<StoreActor>};
  registry.actors["etcd"] = {{keys, backups, disk}, read_server<EtcdActor>};
  registry.actors["program"] = {{}, read_program};
}

}  // namespace keelson::drill
