// What a stage offers every step: its actors, variables, commands, waits and verdicts.
#include "tools/drill/engine/stage.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include <condition_variable>

#include "tools/drill/engine/variables.h"
#include "tools/drill/report/text.h"

namespace keelson::drill {
namespace {

using SteadyClock = std::chrono::steady_clock;

constexpr Duration first_pause = std::chrono::milliseconds(5);
constexpr Duration longest_pause = std::chrono::milliseconds(100);
constexpr size_t max_quoted_output = 2000;

}  // namespace

tl::unexpected<Error> already_judged() {
  return fail({Code::failed_precondition, "", {{"Judged"}}});
}

Stage::Stage(const Script& script, const Registry& registry, Lab& lab, History& history,
             std::uint64_t seed, std::stop_token stop)
    : script_(script),
      registry_(registry),
      lab_(lab),
      history_(history),
      seed_(seed),
      stop_(std::move(stop)),
      random_(seed) {
  actors_.reserve(script.roles.size());
  for (const Role& role : script.roles) actors_.push_back(role.make(*this, role.name));
}

Stage::~Stage() {
  // Whatever waits on a frozen or cut-off actor would hold up the end.
  for (const auto& each : actors_) each->thaw();
  for (const auto& [ends, proxy] : links_) proxy->set(LinkState::open);
  load_.reset();
  states_.clear();
  for (const auto& each : actors_) each->power_off();
  for (const auto& [number, fault] : open_faults_) {
    history_.record(Span::Kind::fault, fault.name, fault.text, fault.begin);
  }
}

Actor& Stage::actor(std::string_view name) {
  const auto found =
      std::ranges::find_if(actors_, [&](const auto& each) { return each->name() == name; });
  invariant(found != actors_.end(), "a step names only the actors that its reader has checked");
  return **found;
}

std::vector<Actor*> Stage::actors() {
  std::vector<Actor*> all(actors_.size());
  std::ranges::transform(actors_, all.begin(), [](const auto& each) { return each.get(); });
  return all;
}

Result<std::uint16_t> Stage::port(const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (const auto found = ports_.find(name); found != ports_.end()) return found->second;
  KEELSON_LET(reserved, lab_.reserve_port());
  return ports_[name] = reserved;
}

Result<Json> Stage::variable(const std::string& name, const std::string& from) {
  KEELSON_LET(form, stand_in(script_, name));
  if (script_.parameters.contains(name)) return form;
  if (name == "program") return Json(lab_.program().string());
  if (name == "shared") return Json(shared().string());
  if (name == "seed") return Json(std::to_string(seed_));
  const std::string which = name.substr(name.find('.') + 1);
  if (name.starts_with("data.")) return Json(actor(which).data_dir().string());
  if (name.starts_with("port.")) return port(which).map([](int number) { return Json(number); });
  return link(from, which).map([](const net::Endpoint& near) { return Json(near.authority()); });
}

Result<Json> Stage::expand(Json value, const std::string& from) {
  KEELSON_TRY(substitute(value, [&](const std::string& name) { return variable(name, from); }));
  return value;
}

Result<Words> Stage::expand_words(Words words, const std::string& from) {
  for (std::string& word : words) {
    KEELSON_LET(value, expand(word, from));
    word = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return words;
}

Words Stage::keelson(const Words& arguments) const {
  if (!registry_.is_keelson) return workload("keelson", arguments);
  Words words = {lab_.program()};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

Words Stage::workload(const std::string& name, const Words& arguments) const {
  Words words = {lab_.program(), std::string(helper_word), name};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

Result<std::string> Stage::run(Command command, Duration patience) {
  Words shown = command.words;
  if (!shown.empty()) shown[0] = Path(shown[0]).filename();
  KEELSON_LET(child, lab_.start(std::move(command)));
  const std::optional<int> code = child->wait(patience);
  std::string output = child->output();
  if (code == 0) return output;
  absl::StripTrailingAsciiWhitespace(&output);
  output.erase(0, output.size() - std::min(output.size(), max_quoted_output));
  return fail(code ? Code::failed_precondition : Code::timeout, "`{}` {}{}{}",
              absl::StrJoin(shown, " "),
              code ? fmt::format("ended with {}", *code) : "did not end in time",
              output.empty() ? "" : ":\n", output);
}

Result<> Stage::sleep(Duration length) {
  std::mutex unshared;
  std::unique_lock lock(unshared);
  std::condition_variable_any().wait_for(lock, stop_, length, [] { return false; });
  if (stop_.stop_requested()) return fail(Code::cancelled, "the drill was interrupted");
  return {};
}

Result<> Stage::retry(absl::FunctionRef<Result<>()> attempt, Duration patience) {
  const auto deadline = SteadyClock::now() + patience;
  for (Duration pause = first_pause;; pause = std::min(longest_pause, pause + pause / 4)) {
    Result<> tried = attempt();
    if (tried || SteadyClock::now() >= deadline) return tried;
    KEELSON_TRY(sleep(pause));
  }
}

Result<> Stage::until_answered(const Actor& actor, absl::FunctionRef<Result<>()> call) {
  Result<> answer;
  KEELSON_TRY(retry([&] {
    answer = call();
    const bool may_yet =
        !answer && actor.running() && !actor.frozen() &&
        (answer.error().code == Code::unavailable || answer.error().code == Code::timeout);
    return may_yet ? answer : Result<>();
  }));
  return answer;
}

Result<> Stage::expect(const Expectation& expectation) {
  Result<> sound;
  Result<> held = retry(
      [&] {
        sound = check_actors();
        return sound ? expectation.condition.check(*this) : Result<>();
      },
      expectation.within);
  KEELSON_TRY(sound);
  const auto end = SteadyClock::now() + expectation.stays;
  while (held && SteadyClock::now() < end) {
    KEELSON_TRY(sleep(longest_pause));
    held = until_answered(actor(expectation.condition.actor()),
                          [&] { return expectation.condition.check(*this); });
  }
  KEELSON_TRY(check_actors());
  if (held) {
    judge(expectation.claim, std::nullopt);
    return {};
  }
  judge(
      expectation.claim,
      held.error().message +
          (script_.is_passive() && expectation.condition.reads("objects")
               ? "\nNo controller runs in a drill that starts from a backup; see --run-controllers."
               : ""));
  return already_judged();
}

Result<> Stage::check_actors() {
  KEELSON_TRY(sleep({}));
  for (const auto& each : actors_) {
    const std::shared_ptr<Child> child = each->child();
    const int code = child ? child->wait({}).value_or(0) : 0;
    // etcd ends when it cannot write.
    if (code == 0 || (script_.role(each->name())->kind == "etcd" && suffers(*each))) continue;
    return fail(Code::internal, "ended with {} by itself: {}", code, each->last_words());
  }
  return {};
}

void Stage::say(std::string text) {
  history_.record(Span::Kind::step, std::move(text), {}, history_.now());
}

void Stage::give(Verdict verdict) {
  const std::lock_guard lock(mutex_);
  if (!verdict.passed || upheld_.insert(verdict.name).second) history_.judge(std::move(verdict));
}

void Stage::judge(std::string claim, std::optional<std::string> failure) {
  give(failure ? failed_with(std::move(claim), *failure)
               : Verdict{.name = std::move(claim), .summary = "held"});
}

void Stage::save(const std::string& name, Json value) {
  const std::lock_guard lock(mutex_);
  saved_[name] = std::move(value);
}

Json Stage::saved() const {
  const std::lock_guard lock(mutex_);
  return saved_;
}

void* Stage::find_state(std::type_index type, std::shared_ptr<void> (*make)()) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<void>& state = states_[type];
  if (!state) state = make();
  return state.get();
}

}  // namespace keelson::drill
