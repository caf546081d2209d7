// Plays the scripts on the libraries alone, in the order in which a write uses them.
#include "tests/api/schema/script/script.h"

#include <gtest/gtest.h>

#include <optional>

#include "api/patch/apply.h"

namespace keelson::test::script {
namespace {

class LibraryPlayer {
 public:
  std::vector<std::string> play(const Step& step) {
    if (step.starts_object()) object_.reset();
    if (step.verb == "forget") return {};
    if (!step.defines()) return write(step);
    const auto compiled = schema::Schema::compile(root_schema(step.body), "");
    if (!compiled) return refused(step, compiled.error());
    schema_ = *compiled;
    return {};
  }

 private:
  [[nodiscard]] const Json* old() const { return object_ ? &*object_ : nullptr; }

  [[nodiscard]] patch::Patched<Json> proposed(const Step& step, const patch::Writer& writer) const {
    Json sent{{"metadata", {{"name", "a"}, {"uid", "1"}}}, {"spec", step.body}};
    if (step.verb == "create" || step.verb == "update") return sent;
    if (step.verb == "apply" || step.verb == "force") {
      return patch::apply(*schema_, old(), sent, writer, step.verb == "force");
    }
    Json next = *object_;
    if (step.verb == "json") return patch::json_patch(next, step.body).map([&] { return next; });
    patch::merge_patch(next, sent);
    return next;
  }

  std::vector<std::string> write(const Step& step) {
    const patch::Writer writer{step.manager, "example.test/v1", "", "2027-01-01T00:00:00Z"};
    auto next = proposed(step, writer);
    if (!next) return refused(step, next.error().causes);
    schema_->prune(*next);
    schema_->apply_defaults(*next);
    if (step.verb != "apply" && step.verb != "force") {
      patch::record_update(*schema_, old(), *next, writer);
    }
    if (const auto causes = schema_->validate(*next, old()); !causes.empty())
      return refused(step, causes);
    return accepted(step, object_.emplace(*next));
  }

  std::optional<schema::Schema> schema_;
  std::optional<Json> object_;
};

class Script : public testing::TestWithParam<std::string> {};

TEST_P(Script, gets_the_answers_of_kubernetes) {
  LibraryPlayer player;
  const std::vector<Step> steps = read(GetParam());
  ASSERT_FALSE(steps.empty());
  for (const Step& step : steps) EXPECT_EQ(player.play(step), step.answer) << step.place;
}

INSTANTIATE_TEST_SUITE_P(All, Script, testing::ValuesIn(names()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace keelson::test::script
