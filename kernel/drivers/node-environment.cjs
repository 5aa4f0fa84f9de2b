// Changes the environment of a running JavaScript kernel.
"use strict";

const initial = { ...process.env };

/**
 * Node reads NODE_EXTRA_CA_CERTS only when it starts.
 * @param {string} path
 */
function trust(path) {
  const tls = require("node:tls");
  const certificate = require("node:fs").readFileSync(path);
  const create = tls.createSecureContext;
  tls.createSecureContext = (options) => {
    const made = create(options);
    if (!options?.ca) made.context.addCACert(certificate);
    return made;
  };
}

/**
 * Sets variables, and unsets those that are null, as if the kernel had started so. What a cell has set stays.
 * @param {Record<string, string | null>} variables
 */
function setVariables(variables) {
  for (const [name, value] of Object.entries(variables)) {
    const untouched = process.env[name] === initial[name];
    for (const environment of untouched ? [initial, process.env] : [initial]) {
      if (value === null) delete environment[name];
      else environment[name] = value;
    }
  }
  if (variables.NODE_EXTRA_CA_CERTS) trust(variables.NODE_EXTRA_CA_CERTS);
}

/** @type {[string, string | undefined][]} */
let overridden = [];

/** @param {Record<string, string | null>} variables */
function override(variables) {
  overridden = Object.keys(variables).map((name) => [name, process.env[name]]);
  Object.assign(process.env, variables);
}

function endOverride() {
  for (const [name, value] of overridden) {
    if (value === undefined) delete process.env[name];
    else process.env[name] = value;
  }
}

module.exports = { endOverride, override, setVariables };
