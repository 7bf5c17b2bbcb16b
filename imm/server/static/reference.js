// The OpenAPI description as a page, with a way to try each endpoint.

import { call, send } from "./client.js";
import { alarm, element } from "./dom.js";

const { paths, components } = await call("openapi.json");
const resolved = (schema) => (schema?.$ref ? components.schemas[schema.$ref.split("/").pop()] : schema);
const schemaOf = (body) => resolved(body?.content["application/json"].schema);
const BOUNDS = { minimum: "≥", exclusiveMinimum: ">", maximum: "≤", maxItems: "items ≤" };

function typeOf(schema) {
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" or ");
  const type = schema.items ? `[${typeOf(schema.items)}]` : (schema.type ?? "object");
  const bounds = Object.entries(BOUNDS).filter(([key]) => key in schema);
  return [type, ...bounds.map(([key, sign]) => `${sign} ${schema[key]}`)].join(" ");
}

function* rows(schema, prefix = "") {
  const mainFirst = ([, first], [, second]) => ("examples" in second) - ("examples" in first);
  for (const [name, field] of Object.entries(schema?.properties ?? {}).sort(mainFirst)) {
    const usual = "default" in field ? `Default ${JSON.stringify(field.default)}.` : "";
    const cells = [prefix + name, typeOf(field), `${field.description ?? ""} ${usual}`];
    yield element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
    yield* rows(resolved(field.items), `${prefix}${name}[].`);
    yield* rows(resolved(field.anyOf?.[0] ?? field), `${prefix}${name}.`);
  }
}

function table(title, schema) {
  return schema?.properties ? [element("h3", {}, title), element("table", {}, ...rows(schema))] : [];
}

function trial(path, schema) {
  const fields = Object.entries(schema?.properties ?? {}).filter(([, field]) => field.examples);
  const example = Object.fromEntries(fields.map(([name, field]) => [name, field.examples[0]]));
  const body = schema && element("textarea", { "aria-label": "Body", spellcheck: false }, JSON.stringify(example));
  const [button, answer] = [element("button", {}, "Send"), element("pre")];
  const show = async () => {
    const response = await send(`.${path}`, body?.value);
    answer.textContent = `${response.status}\n${await response.text()}`;
  };
  button.addEventListener("click", () => show().catch((error) => answer.replaceChildren(alarm(error.message))));
  return [element("h3", {}, "Try it"), body ?? "", element("div", { class: "row" }, button), answer];
}

for (const [path, methods] of Object.entries(paths)) {
  for (const [method, { description, operationId, requestBody, responses }] of Object.entries(methods)) {
    const request = schemaOf(requestBody);
    const columns = [[...table("Body", request), ...table("Answer", schemaOf(responses[200]))], trial(path, request)];
    document.querySelector("main").append(
      element(
        "section",
        { id: operationId },
        element("h2", {}, element("span", {}, method.toUpperCase()), element("code", {}, path)),
        element("p", {}, description),
        element("div", { class: "columns" }, ...columns.map((column) => element("div", {}, ...column))),
      ),
    );
  }
}
