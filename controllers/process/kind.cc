#include "controllers/process/kind.h"

#include <absl/strings/str_join.h>

#include <limits>

#include "controllers/shim/posix.h"
#include "store/checksum.h"

namespace keelson::process {
namespace {

using controllers::Field;

constexpr int max_port = 65535;
constexpr int max_list_items = 1024;
constexpr int max_ports = 64;
constexpr int max_sidecars = 16;
constexpr int max_selector_labels = 64;
constexpr int max_name_bytes = 253;
constexpr int max_label_bytes = 63;
constexpr int max_path_bytes = 1024;
constexpr int max_seconds = 365 * 24 * 60 * 60;
constexpr int max_log_files = 1000;

constexpr const char* label_pattern = "^[a-z]([-a-z0-9]*[a-z0-9])?$";
constexpr const char* name_pattern = "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$";
constexpr const char* size_pattern = "^[0-9]{1,15}(k|M|G|T|Ki|Mi|Gi|Ti)?$";

void exactly_one_of(Fields& field, const std::vector<std::string>& members) {
  const std::string tests = absl::StrJoin(members, " + ", [](std::string* out, const auto& name) {
    *out += fmt::format("(has(self.{}) ? 1 : 0)", name);
  });
  field.rule(tests + " == 1", "set exactly one of " + absl::StrJoin(members, ", "));
}

Field& command_field(Fields& field, std::vector<std::string>& command) {
  return field("command", command)
      .required()
      .min(1)
      .doc("The program and its arguments, run with no shell. $(NAME) stands for a variable.");
}

Field& env_field(Fields& field, std::vector<Variable>& env) {
  return field("env", env).keyed_by("name").max(max_list_items);
}

Field& working_dir_field(Fields& field, std::string& working_dir) {
  return field("workingDir", working_dir).pattern(R"(^(/|\$\())");
}

}  // namespace

void ObjectRef::fields(Fields& field) {
  field("name", name).required().min(1).max(max_name_bytes).doc("In the Process's namespace.");
  field("optional", optional).doc("Start without it if it is missing.");
}

void KeyRef::fields(Fields& field) {
  field("name", name).required().min(1).max(max_name_bytes).doc("In the Process's namespace.");
  field("key", key).required().min(1).max(max_name_bytes);
  field("optional", optional).doc("Start without it if it is missing.");
}

void ValueSource::fields(Fields& field) {
  field("configMapKeyRef", config_map_key);
  field("secretKeyRef", secret_key);
  exactly_one_of(field, {"configMapKeyRef", "secretKeyRef"});
}

void Variable::fields(Fields& field) {
  field("name", name).required().pattern("^[!-<>-~]+$").max(max_name_bytes);
  field("value", value).doc("$(NAME) stands for an earlier variable.");
  field("valueFrom", value_from).doc("Read each time the program starts.");
  field.rule("!has(self.value) || !has(self.valueFrom)", "set value or valueFrom, not both");
}

void VariableSource::fields(Fields& field) {
  field("prefix", prefix).pattern("^[!-<>-~]*$").max(max_name_bytes).doc("Put before each key.");
  field("configMapRef", config_map);
  field("secretRef", secret);
  exactly_one_of(field, {"configMapRef", "secretRef"});
}

void FileSource::fields(Fields& field) {
  constexpr const char* part = R"(\.?[-\w][-.\w]*)";
  field("path", path)
      .required()
      .max(max_path_bytes)
      .pattern(fmt::format("^{0}(/{0})*$", part))
      .doc("Below $(KEELSON_FILES): a file for one key, or a directory for a whole object.");
  field("executable", executable);
  field("configMapKeyRef", config_map_key);
  field("secretKeyRef", secret_key);
  field("configMapRef", config_map);
  field("secretRef", secret);
  exactly_one_of(field, {"configMapKeyRef", "secretKeyRef", "configMapRef", "secretRef"});
}

void Port::fields(Fields& field) {
  field("name", name)
      .required()
      .pattern(label_pattern)
      .max(max_label_bytes)
      .doc("The port `admin-ui` is given to the program as KEELSON_PORT_ADMIN_UI.");
  field("port", port).min(0).max(max_port).doc("Leave it out to be given a free one.");
  field("protocol", protocol, {"TCP", "UDP"});
}

void Probe::Exec::fields(Fields& field) { command_field(field, command); }

void Probe::Tcp::fields(Fields& field) {
  field("host", host)
      .pattern(R"(^([0-9a-fA-F.:]+|\$\(KEELSON_NODE_ADDRESS\))$)")
      .max(max_label_bytes)
      .doc("An IP address, or $(KEELSON_NODE_ADDRESS).");
  field("port", port)
      .required()
      .with({{"x-kubernetes-int-or-string", true}})
      .doc("A number, or a name from `ports`.");
}

void Probe::Http::fields(Fields& field) {
  Tcp::fields(field);
  field("path", path).pattern("^/[!-~]*$").max(max_path_bytes).doc("With its query, if any.");
}

void Probe::fields(Fields& field) {
  field("exec", exec).doc("Passes if the command exits with 0.");
  field("tcpSocket", tcp).doc("Passes if the port accepts a connection.");
  field("httpGet", http).doc("Passes if the status is from 200 to 399.");
  field("initialDelaySeconds", initial_delay).min(0).max(max_seconds);
  field("periodSeconds", period).min(1).max(max_seconds);
  field("timeoutSeconds", timeout).min(1).max(max_seconds);
  field("failureThreshold", failure_threshold).min(1).doc("Failures in a row that count as one.");
  field("successThreshold", success_threshold).min(1).doc("Passes in a row that count as one.");
  exactly_one_of(field, {"exec", "tcpSocket", "httpGet"});
}

void Limits::fields(Fields& field) {
  field("memory", memory).pattern(size_pattern).doc("Heap and other private memory, such as 1Gi.");
  field("fileSize", file_size).pattern(size_pattern).doc("The largest file that it may write.");
  field("coreSize", core_size).pattern(size_pattern).doc("The largest core dump.");
  field("openFiles", open_files).min(1);
  field("processes", processes).min(1).doc("Counts all processes and threads of its user.");
  field("cpuSeconds", cpu_seconds).min(1).doc("It is killed after this much CPU time.");
}

void Requests::fields(Fields& field) {
  field("cpu", cpu)
      .pattern(R"(^([0-9]{1,9}m|[0-9]{1,6}(\.[0-9]{1,3})?)$)")
      .doc("Cores, in quotes, such as \"2\" or \"0.5\"; or thousandths of one, such as 500m.");
  field("memory", memory).pattern(size_pattern).doc("A size, such as 256Mi.");
}

void LogLimits::fields(Fields& field) {
  field("fileSize", file_size).pattern(size_pattern).doc("A new file is begun at this size.");
  field("files", files).min(2).max(max_log_files).doc("How many files are kept.");
}

void Sidecar::fields(Fields& field) {
  field("name", name)
      .required()
      .pattern(label_pattern)
      .max(max_label_bytes)
      .rule("self != 'main'", "main is the name of the main program");
  command_field(field, command);
  env_field(field, env).doc("Added to the main program's variables.");
  working_dir_field(field, working_dir).doc("By default, the main program's.");
}

void Exit::fields(Fields& field) {
  field("reason", reason)
      .doc(
          "Completed, Error, Stopped, StartFailed, Unhealthy, Interrupted, Lost, Rebooted, "
          "Fenced or NodeLost.");
  field("message", message);
  field("code", code).doc("128 + N after signal N. Absent if unknown.");
  field("signal", signal);
  field("time", time);
}

void Process::Spec::fields(Fields& field) {
  command_field(field, command);
  working_dir_field(field, working_dir).doc("An absolute path. By default, /.");
  env_field(field, env).doc("Variables. None of the server's are inherited.");
  field("envFrom", env_from).max(max_list_items).doc("A variable for each key of these objects.");
  field("files", files).keyed_by("path").max(max_list_items).doc("Kept up to date while it runs.");
  field("user", user).max(max_name_bytes).doc("A name or number. By default, the server's user.");
  field("group", group).max(max_name_bytes).doc("A name or number. By default, the user's own.");
  field("limits", limits).doc("Limits on each process that it starts.");
  field("ports", ports).keyed_by("name").max(max_ports).doc("It starts only when these are free.");
  field("sidecars", sidecars)
      .keyed_by("name")
      .max(max_sidecars)
      .doc("Programs that start before it, stop after it, and are restarted while it runs.");
  field("readinessProbe", readiness_probe).doc("It is Ready only while this passes.");
  field("livenessProbe", liveness_probe).doc("When this fails, it is stopped as a failure.");
  field("logs", logs).doc("How much output is kept. By default, 5 files of 10Mi.");
  field("restartPolicy", restart_policy, {"Always", "OnFailure", "Never"});
  field("terminationGracePeriodSeconds", termination_grace_period)
      .min(0)
      .max(max_seconds)
      .doc("The time between SIGTERM and SIGKILL.");
  field("volume", volume)
      .pattern(name_pattern)
      .max(max_name_bytes)
      .doc("A Volume, given as $(KEELSON_VOLUME). It runs only on that Volume's node.");
  field("node", node).pattern(name_pattern).max(max_name_bytes).doc("It runs only on this Node.");
  field("nodeSelector", node_selector)
      .max(max_selector_labels)
      .doc("It runs only on a Node that has all of these labels.");
  field("requests", requests).doc("What its node must have to spare. These are not limits.");
}

void Process::Status::fields(Fields& field) {
  field("phase", phase, {"Pending", "Running", "Stopping", "Restarting", "Succeeded", "Failed"})
      .always();
  field("pid", pid).doc("Of the main program, while it runs.");
  field("exitCode", exit_code).doc("Of the last run that ended; 128 + N after signal N.");
  field("lastExit", last_exit).doc("How that run ended.");
  field("restarts", restarts).always().doc("Since the spec last changed.");
  field("startTime", start_time).doc("Of the latest run.");
  field("ports", ports).doc("The ports that the latest run was given.");
  field("specHash", spec_hash).doc("Identifies the spec of the latest run.");
  field("node", node).doc("The Node that it is placed on.");
  field("movingTo", moving_to).doc("Where it will go, once its present node has stopped it.");
  field("fenced", fenced).doc("It stops by itself when its node's lease runs out.");
  field("fencingToken", fencing_token).doc("The latest run's KEELSON_FENCING_TOKEN.");
}

controllers::Kind Process::kind() {
  return {
      .group = "keelson.dev",
      .name = "Process",
      .plural = "processes",
      .doc = "One supervised program.",
      .short_names = {"proc"},
      .categories = {"all"},
      .columns = {{"Phase", ".status.phase"},
                  {"Ready", R"(.status.conditions[?(@.type=="Ready")].status)"},
                  {"Reason", R"(.status.conditions[?(@.type=="Ready")].reason)"},
                  {"Pid", ".status.pid", "integer"},
                  {"Restarts", ".status.restarts", "integer"},
                  {"Age", ".metadata.creationTimestamp", "date"},
                  {"Node", ".status.node", "string", true},
                  {"Exit", ".status.exitCode", "integer", true},
                  {"Message", R"(.status.conditions[?(@.type=="Ready")].message)", "string", true}},
      .selectable_fields = {".status.phase", ".status.node"}};
}

std::string spec_hash(Process::Spec spec) {
  spec.restart_policy = RestartPolicy::always;
  spec.termination_grace_period = {};
  spec.node.clear();
  spec.node_selector.clear();
  spec.requests.reset();
  const std::string text = controllers::encode_fields(spec).dump();
  return fmt::format("{:016x}", checksum(text));
}

bool can_move(const Process::Spec& spec) {
  return spec.node.empty() && spec.volume.empty() && spec.restart_policy != RestartPolicy::never;
}

bool has_ended_for_good(const ProcessObject& process) {
  const Process::Status& status = process.status;
  const RestartPolicy policy = process.spec.restart_policy;
  const bool stays_down = (status.phase == Phase::succeeded && policy != RestartPolicy::always) ||
                          (status.phase == Phase::failed && policy == RestartPolicy::never);
  return stays_down && status.spec_hash == spec_hash(process.spec);
}

int64_t cpu_in_millis(std::string_view cpu) {
  constexpr int64_t millis_in_a_core = 1000;
  const auto number = [](std::string_view text) { return shim::parse_integer(text).value_or(0); };
  if (cpu.ends_with('m')) return number(cpu.substr(0, cpu.size() - 1));
  const int64_t cores = number(shim::take_word(cpu, '.'));
  return cores * millis_in_a_core + number(fmt::format("{:0<3}", cpu));
}

int64_t size_in_bytes(std::string_view size) {
  constexpr std::string_view prefixes = "KMGT";
  const size_t digits = std::min(size.find_first_not_of("0123456789"), size.size());
  int64_t bytes = shim::parse_integer(size.substr(0, digits)).value_or(0);
  if (digits == size.size()) return bytes;
  const int64_t base = size.ends_with('i') ? 1024 : 1000;
  const size_t power = size[digits] == 'k' ? 1 : prefixes.find(size[digits]) + 1;
  for (size_t i = 0; i < power; ++i) {
    bytes = std::min(bytes, std::numeric_limits<int64_t>::max() / base) * base;
  }
  return bytes;
}

}  // namespace keelson::process
