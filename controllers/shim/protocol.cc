// A record is a series of fields, each `NAME LENGTH VALUE\n`. A list repeats its name, and a nested
// record is a value. A message is one field, named for its type and version.
#include "controllers/shim/protocol.h"

#include <concepts>
#include <type_traits>
#include <utility>

#include "controllers/shim/posix.h"

namespace keelson::shim {
namespace {

// One list of fields serves reading and writing, so `T` is a record type or its const form.
template <typename T, typename Record>
concept Is = std::same_as<std::remove_const_t<T>, Record>;

void visit(auto& field, Is<Identity> auto& identity) {
  field("pid", identity.pid);
  field("start_ticks", identity.start_ticks);
}

void visit(auto& field, Is<Probe> auto& probe) {
  field("kind", probe.kind);
  field("command", probe.command);
  field("host", probe.host);
  field("port", probe.port);
  field("path", probe.path);
  field("initial_delay_ms", probe.initial_delay_ms);
  field("period_ms", probe.period_ms);
  field("timeout_ms", probe.timeout_ms);
  field("failure_threshold", probe.failure_threshold);
  field("success_threshold", probe.success_threshold);
}

void visit(auto& field, Is<Program> auto& program) {
  field("name", program.name);
  field("command", program.command);
  field("environment", program.environment);
  field("working_directory", program.working_directory);
}

void visit(auto& field, Is<User> auto& user) {
  field("uid", user.uid);
  field("gid", user.gid);
  field("groups", user.groups);
}

void visit(auto& field, Is<Limit> auto& limit) {
  field("resource", limit.resource);
  field("value", limit.value);
}

void visit(auto& field, Is<Fence> auto& fence) {
  field("lease_path", fence.lease_path);
  field("until_ms", fence.until_ms);
  field("grace_ms", fence.grace_ms);
}

void visit(auto& field, Is<Launch> auto& launch) {
  field("clear", launch.clear);
  field("run", launch.run);
  field("notes", launch.notes);
  field("directory", launch.directory);
  field("mark", launch.mark);
  field("cgroup", launch.cgroup);
  field("main", launch.main);
  field("sidecars", launch.sidecars);
  field("user", launch.user);
  field("limits", launch.limits);
  field("readiness", launch.readiness);
  field("liveness", launch.liveness);
  field("grace_ms", launch.grace_ms);
  field("log_file_bytes", launch.log_file_bytes);
  field("log_files", launch.log_files);
  field("fence", launch.fence);
}

void visit(auto& field, Is<State> auto& state) {
  field("run", state.run);
  field("notes", state.notes);
  field("boot_id", state.boot_id);
  field("mark", state.mark);
  field("shim", state.shim);
  field("main", state.main);
  field("phase", state.phase);
  field("cause", state.cause);
  field("grace_ms", state.grace_ms);
  field("ready", state.ready);
  field("message", state.message);
  field("exit_code", state.exit_code);
  field("signal", state.signal);
  field("started_unix_ms", state.started_unix_ms);
  field("finished_unix_ms", state.finished_unix_ms);
  field("ran_ms", state.ran_ms);
  field("can_fence", state.can_fence);
  field("fenced", state.fenced);
}

void visit(auto& field, Is<Request> auto& request) {
  field("verb", request.verb);
  field("run", request.run);
  field("grace_ms", request.grace_ms);
  field("command", request.command);
  field("terminal", request.terminal);
  field("columns", request.columns);
  field("rows", request.rows);
  field("fence", request.fence);
}

class Writer {
 public:
  template <typename T>
  void operator()(std::string_view name, const std::vector<T>& values) {
    for (const T& value : values) (*this)(name, value);
  }

  template <typename T>
  void operator()(std::string_view name, const T& value) {
    if constexpr (std::is_same_v<T, std::string>) {
      bytes_.append(name).append(" ").append(std::to_string(value.size())).append(" ");
      bytes_.append(value).append("\n");
    } else if constexpr (std::is_scalar_v<T>) {
      (*this)(name, std::to_string(static_cast<std::int64_t>(value)));
    } else {
      Writer nested;
      visit(nested, value);
      (*this)(name, nested.take());
    }
  }

  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) {
    while (sound_ && !bytes.empty()) {
      const std::string_view name = take_word(bytes);
      const std::int64_t length = parse_integer(take_word(bytes)).value_or(-1);
      const auto size = static_cast<std::size_t>(length);
      sound_ = length >= 0 && size < bytes.size() && bytes[size] == '\n';
      if (!sound_) break;
      fields_.emplace_back(name, bytes.substr(0, size));
      bytes.remove_prefix(size + 1);
    }
  }

  template <typename T>
  void operator()(std::string_view name, T& value) {
    for (const auto& [key, text] : fields_) {
      if (key == name) parse(text, value);
    }
  }

  [[nodiscard]] bool sound() const { return sound_; }

 private:
  template <typename T>
  void parse(std::string_view text, std::vector<T>& values) {
    parse(text, values.emplace_back());
  }

  template <typename T>
  void parse(std::string_view text, T& value) {
    if constexpr (std::is_same_v<T, std::string>) {
      value = text;
    } else if constexpr (std::is_scalar_v<T>) {
      const auto number = parse_integer(text);
      sound_ = sound_ && number.has_value();
      value = static_cast<T>(number.value_or(0));
    } else {
      Reader nested(text);
      visit(nested, value);
      sound_ = sound_ && nested.sound();
    }
  }

  std::vector<std::pair<std::string_view, std::string_view>> fields_;
  bool sound_ = true;
};

std::string versioned(const char* type) {
  return std::string(type) + "/" + std::to_string(protocol_version);
}

template <typename T>
std::string encode_message(const char* type, const T& message) {
  Writer writer;
  writer(versioned(type), message);
  return writer.take();
}

template <typename T>
std::optional<T> decode_message(const char* type, std::string_view bytes) {
  Reader reader(bytes);
  std::vector<T> messages;
  reader(versioned(type), messages);
  if (!reader.sound() || messages.size() != 1) return std::nullopt;
  return std::move(messages.front());
}

}  // namespace

std::string_view search_path_of(const Program& program) {
  for (std::string_view variable : program.environment) {
    if (take_word(variable, '=') == "PATH") return variable;
  }
  return {};
}

std::string encode(const Launch& launch) { return encode_message("launch", launch); }
std::string encode(const State& state) { return encode_message("state", state); }
std::string encode(const Request& request) { return encode_message("request", request); }

std::optional<Launch> decode_launch(std::string_view bytes) {
  return decode_message<Launch>("launch", bytes);
}

std::optional<State> decode_state(std::string_view bytes) {
  return decode_message<State>("state", bytes);
}

std::optional<Request> decode_request(std::string_view bytes) {
  return decode_message<Request>("request", bytes);
}

}  // namespace keelson::shim
