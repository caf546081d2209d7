#include "controllers/process/recipe.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <sys/resource.h>

#include <algorithm>
#include <limits>

#include "controllers/process/environment.h"
#include "controllers/shim/posix.h"

namespace keelson::process {
namespace {

constexpr int64_t min_log_file_bytes = 1024;

int64_t in_millis(std::chrono::milliseconds duration) { return duration.count(); }

Possible<Environment> main_environment(const Recipe& recipe, const std::vector<Port>& ports) {
  Environment environment;
  environment.set("PATH", standard_path);
  environment.set("HOME", recipe.account.home);
  environment.set("USER", recipe.account.name);
  environment.set("KEELSON_NAME", recipe.key.name);
  environment.set("KEELSON_NAMESPACE", recipe.key.ns);
  for (const auto& [name, value] : recipe.variables) environment.set(name, value);
  if (!recipe.spec.files.empty()) environment.set("KEELSON_FILES", recipe.files_directory);
  for (const Port& port : ports) {
    const std::string name = absl::AsciiStrToUpper(absl::StrReplaceAll(port.name, {{"-", "_"}}));
    environment.set("KEELSON_PORT_" + name, std::to_string(port.port));
  }
  KEELSON_TRY(environment.add(recipe.spec.env_from, recipe.references));
  KEELSON_TRY(environment.add(recipe.spec.env, recipe.references));
  return environment;
}

Possible<std::vector<std::string>> expand_command(const std::vector<std::string>& command,
                                                  const Environment& environment) {
  constexpr size_t max_command_bytes = size_t{2} << 20;
  std::vector<std::string> words;
  size_t bytes = 0;
  for (const std::string& word : command) {
    KEELSON_LET(text, words.empty() ? environment.expand_public(word) : environment.expand(word));
    bytes += text.size();
    if (bytes > max_command_bytes) return obstacle("InvalidSpec", "a command is over 2 MiB");
    words.push_back(std::move(text));
  }
  return words;
}

Possible<shim::Program> program_for(std::string name, const std::vector<std::string>& command,
                                    const std::string& working_dir,
                                    const Environment& environment) {
  KEELSON_LET(words, expand_command(command, environment));
  KEELSON_LET(directory, environment.expand_public(working_dir.empty() ? "/" : working_dir));
  if (!directory.starts_with('/')) {
    return obstacle("InvalidSpec", "the working directory \"{}\" is not absolute", directory);
  }
  return shim::Program{std::move(name), std::move(words), environment.entries(),
                       std::move(directory)};
}

Possible<int> probed_port(const Json& port, const std::vector<Port>& ports) {
  if (port.is_number_integer() && port > 0 && port <= std::numeric_limits<uint16_t>::max()) {
    return port.get<int>();
  }
  const auto named = std::ranges::find_if(ports, [&](const Port& one) { return port == one.name; });
  if (named != ports.end()) return named->port;
  return obstacle("InvalidSpec", "a probe's port {} is neither a port number nor a name in ports",
                  port.dump());
}

Possible<shim::Probe> probe_for(const std::optional<Probe>& spec, const Environment& environment,
                                const std::vector<Port>& ports) {
  if (!spec) return shim::Probe{};
  shim::Probe probe{.initial_delay_ms = in_millis(spec->initial_delay),
                    .period_ms = in_millis(spec->period),
                    .timeout_ms = in_millis(spec->timeout),
                    .failure_threshold = spec->failure_threshold,
                    .success_threshold = spec->success_threshold};
  if (spec->exec) {
    KEELSON_LET(command, expand_command(spec->exec->command, environment));
    probe.kind = shim::ProbeKind::exec;
    probe.command = std::move(command);
    return probe;
  }
  const Probe::Tcp& address = spec->http ? *spec->http : spec->tcp.value();
  KEELSON_LET(port, probed_port(address.port, ports));
  probe.kind = spec->http ? shim::ProbeKind::http : shim::ProbeKind::tcp;
  KEELSON_LET(host, environment.expand_public(address.host));
  probe.host = std::move(host);
  probe.port = port;
  if (spec->http) probe.path = spec->http->path;
  return probe;
}

std::vector<shim::Limit> limits_for(const Limits& spec) {
  std::vector<shim::Limit> limits;
  const auto add_size = [&](int resource, const std::string& size) {
    if (!size.empty()) limits.push_back({resource, size_in_bytes(size)});
  };
  const auto add_count = [&](int resource, std::optional<int64_t> count) {
    if (count) limits.push_back({resource, *count});
  };
  add_size(RLIMIT_DATA, spec.memory);
  add_size(RLIMIT_FSIZE, spec.file_size);
  add_size(RLIMIT_CORE, spec.core_size);
  add_count(RLIMIT_NOFILE, spec.open_files);
  add_count(RLIMIT_NPROC, spec.processes);
  add_count(RLIMIT_CPU, spec.cpu_seconds);
  return limits;
}

// What will be among the projected files is not on disk until the run starts.
Possible<> check_present(const shim::Program& program, const ProjectedFiles& projected) {
  const auto is_projected = [&](const std::filesystem::path& path) {
    return !projected.files.empty() &&
           (path.lexically_normal().native() + "/").starts_with(projected.directory.native() + "/");
  };
  const std::filesystem::path directory = program.working_directory;
  std::error_code error;
  if (!is_projected(directory) && !std::filesystem::is_directory(directory, error)) {
    return obstacle("DirectoryNotFound", "the working directory {} does not exist",
                    directory.native());
  }
  const std::string& name = program.command.at(0);
  if (const auto path = (directory / name).lexically_normal();
      name.find('/') != std::string::npos && is_projected(path)) {
    const auto file = projected.files.find(path.lexically_relative(projected.directory));
    if (file != projected.files.end() && file->second.executable) return {};
    return obstacle("ProgramNotFound", "{} is not among its executable files", name);
  }
  if (shim::find_program(name, shim::search_path_of(program), directory)) return {};
  if (errno == EACCES) return obstacle("ProgramNotExecutable", "{} is not executable", name);
  return obstacle("ProgramNotFound", "the program \"{}\" was not found{}", name,
                  name.find('/') == std::string::npos ? " in its PATH" : "");
}

}  // namespace

Possible<shim::Launch> Recipe::launch(const std::vector<Port>& ports) const {
  KEELSON_LET(environment, main_environment(*this, ports));
  KEELSON_LET(main, program_for(shim::main_program, spec.command, spec.working_dir, environment));
  KEELSON_LET(readiness, probe_for(spec.readiness_probe, environment, ports));
  KEELSON_LET(liveness, probe_for(spec.liveness_probe, environment, ports));
  const LogLimits logs = spec.logs.value_or(LogLimits{});
  shim::Launch launch{.main = std::move(main),
                      .user = account.switch_to,
                      .limits = limits_for(spec.limits.value_or(Limits{})),
                      .readiness = std::move(readiness),
                      .liveness = std::move(liveness),
                      .grace_ms = in_millis(spec.termination_grace_period),
                      .log_file_bytes = std::max(size_in_bytes(logs.file_size), min_log_file_bytes),
                      .log_files = logs.files};
  for (const Sidecar& sidecar : spec.sidecars) {
    Environment own = environment;
    KEELSON_TRY(own.add(sidecar.env, references));
    const std::string& directory =
        sidecar.working_dir.empty() ? spec.working_dir : sidecar.working_dir;
    KEELSON_LET(program, program_for(sidecar.name, sidecar.command, directory, own));
    launch.sidecars.push_back(std::move(program));
  }
  return launch;
}

Possible<ProjectedFiles> Recipe::files() const {
  ProjectedFiles projected{.directory = files_directory, .owner = account.switch_to};
  KEELSON_TRY(projected.add(spec.files, references));
  return projected;
}

Possible<> Recipe::check() const {
  KEELSON_LET(planned, launch(spec.ports));
  KEELSON_LET(projected, files());
  KEELSON_TRY(check_present(planned.main, projected));
  for (const shim::Program& sidecar : planned.sidecars) {
    KEELSON_TRY(check_present(sidecar, projected));
  }
  for (const shim::Probe* probe : {&planned.readiness, &planned.liveness}) {
    if (probe->kind != shim::ProbeKind::exec) continue;
    planned.main.command = probe->command;
    KEELSON_TRY(check_present(planned.main, projected));
  }
  return {};
}

}  // namespace keelson::process
