#include "controllers/runtime/preview.h"

namespace keelson::controllers {

void ObjectName::fields(Fields& field) {
  field("apiVersion", api_version);
  field("kind", kind);
  field("namespace", ns);
  field("name", name);
}

void Proposal::fields(Fields& field) {
  field("objects", objects);
  field("deletions", deletions);
  field("everything", everything);
}

void PlannedStep::fields(Fields& field) {
  field("controller", controller);
  field("object", object).always();
  field("description", description);
  field("stage", stage).always();
  field("destructive", destructive).always();
  field("blocked", blocked);
}

void Preview::fields(Fields& field) {
  field("steps", steps).always();
  field("truncated", truncated).always();
}

}  // namespace keelson::controllers
