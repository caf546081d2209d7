// The steps that wait, look, run commands, and arrange other steps.
#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>

#include "tools/drill/check/converged.h"
#include "tools/drill/engine/stage.h"
#include "tools/drill/steps/steps.h"

namespace keelson::drill {
namespace {

Step read_sleep(Arguments& arguments) {
  return [length = arguments.interval("for")](Drill& drill) {
    return drill.sleep(length.draw(drill));
  };
}

Step read_writes(Arguments& arguments) {
  arguments.need("load", "needs the drill to have a `load`");
  return [count = arguments.number("count", 1, 1'000'000'000)](Drill& drill) {
    return Stage::of(drill).await_writes(count);
  };
}

Step read_expect(Arguments& arguments) {
  return [expectation = read_expectation(arguments, true)](Drill& drill) {
    return Stage::of(drill).expect(expectation);
  };
}

Step read_save_value(Arguments& arguments) {
  const Condition value = arguments.condition("value");
  const std::string name = arguments.text("as");
  arguments.declare("saved value", name);
  return [name, value](Drill& drill) {
    return Stage::of(drill).until_answered(drill.actor(value.actor()), [&] {
      return value.evaluate(drill).map([&](Json found) { drill.save(name, std::move(found)); });
    });
  };
}

Step command_step(Arguments& arguments, std::function<Result<Command>(Drill&)> make,
                  std::string shown) {
  const std::string name = arguments.text("save", "");
  arguments.declare("saved value", name);
  const Duration patience = arguments.duration("within", default_patience);
  const bool fails = arguments.flag("fails");
  return [=, make = std::move(make), shown = std::move(shown)](Drill& drill) -> Result<> {
    KEELSON_LET(command, make(drill));
    History& history = Stage::of(drill).history();
    const Elapsed begin = history.now();
    const Result<std::string> ran = drill.run(std::move(command), patience);
    if (!ran && (!fails || ran.error().code != Code::failed_precondition)) return fail(ran.error());
    if (ran && fails) return fail(Code::failed_precondition, "`{}` should have failed", shown);
    history.record(Span::Kind::step, "run", shown, begin);
    std::string output = ran ? *ran : ran.error().message;
    absl::StripTrailingAsciiWhitespace(&output);
    if (!name.empty()) drill.save(name, text_value(output));
    return {};
  };
}

Step read_run(Arguments& arguments) {
  const Words words = arguments.words("command");
  const auto command = [words](Drill& drill) -> Result<Command> {
    KEELSON_LET(given, drill.expand_words(words));
    return Command{std::move(given)};
  };
  return command_step(arguments, command, absl::StrJoin(words, " "));
}

Step read_keelson(Arguments& arguments) {
  const Words words = arguments.words("args");
  const std::string actor = arguments.actor();
  const auto command = [words, actor](Drill& drill) -> Result<Command> {
    KEELSON_LET(given, drill.expand_words(words));
    return Command{drill.keelson(given), {{"KEELSON_DATA_DIR", drill.actor(actor).data_dir()}}};
  };
  return command_step(arguments, command, "keelson " + absl::StrJoin(words, " "));
}

Step read_converge(Arguments& arguments) {
  arguments.need("controllers",
                 "needs controllers, and on a backup they run only with --run-controllers");
  const std::string actor = arguments.actor("actor", {Ability::objects});
  const Words machines = arguments.has("machines") ? arguments.actors("machines") : Words{actor};
  const Duration patience = arguments.duration("within", default_patience);
  return [=](Drill& drill) -> Result<> {
    std::optional<Verdict> verdict;
    const Result<> settled = drill.retry(
        [&]() -> Result<> {
          KEELSON_LET(client, drill.actor(actor).client());
          std::vector<MachineSight> sights;
          sights.reserve(machines.size());
          for (const std::string& name : machines) {
            const Actor& machine = drill.actor(name);
            const std::shared_ptr<Child> child = machine.child();
            sights.push_back(
                {name, machine.data_dir(), child ? child->pid() : 0, machine.processes()});
          }
          verdict = check_converged(*client, sights);
          return verdict->passed ? Result<>() : already_judged();
        },
        patience);
    if (verdict && !drill.stop_token().stop_requested()) Stage::of(drill).give(*verdict);
    return settled;
  };
}

Step read_repeat(Arguments& arguments) {
  const std::vector<Step> steps = arguments.steps("steps");
  const std::int64_t times = arguments.number("times", 0, 1'000'000'000, 1);
  const Duration length = arguments.duration("for", Duration{});
  return [=](Drill& drill) -> Result<> {
    const auto end = std::chrono::steady_clock::now() + length;
    for (std::int64_t i = 0; i < times || std::chrono::steady_clock::now() < end; ++i) {
      for (const Step& step : steps) KEELSON_TRY(step(drill));
      KEELSON_TRY(drill.sleep({}));
    }
    return {};
  };
}

Step read_one_of(Arguments& arguments) {
  return [steps = arguments.steps("steps")](Drill& drill) {
    return steps.empty() ? Result<>() : steps[drill.random()() % steps.size()](drill);
  };
}

}  // namespace

void add_flow_steps(Registry& registry) {
  registry.steps["sleep"] = {"for", read_sleep};
  registry.steps["writes"] = {"count", read_writes};
  registry.steps["expect"] = {"that", read_expect};
  registry.steps["save"] = {"", read_save_value};
  registry.steps["run"] = {"command", read_run};
  registry.steps["keelson"] = {"args", read_keelson};
  registry.steps["converge"] = {"actor", read_converge};
  registry.steps["repeat"] = {"steps", read_repeat};
  registry.steps["inOrder"] = registry.steps["repeat"];
  registry.steps["oneOf"] = {"steps", read_one_of};
}

}  // namespace keelson::drill
