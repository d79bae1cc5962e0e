// Does what each line of JSON asks, with node-opcua's client, and answers with a line that starts with `=`.
const ua = require("node-opcua-client");
const { OPCUACertificateManager } = require("node-opcua-certificate-manager");

const folder = process.argv[2];
const manager = new OPCUACertificateManager({ rootFolder: `${folder}/pki`, automaticallyAcceptUnknownCertificate: true });
const sessions = {};
const events = [];
const own = (name) => `ns=2;s=${name}`;

function plain(value) {
  if (value === null || value === undefined) return null;
  if (value instanceof ua.Variant) return plain(value.value);
  if (value instanceof ua.LocalizedText) return value.text;
  if (value instanceof ua.NodeId || value instanceof ua.QualifiedName) return value.toString();
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value) || ArrayBuffer.isView(value)) return Array.from(value, plain);
  if (value.schema) return Object.fromEntries(value.schema.fields.concat(value.schema.getBaseSchema()?.fields ?? []).map((f) => [f.name, plain(value[f.name])]));
  return value;
}

// An argument is built from the type that the server declares for it, as a generic client would.
async function argument(session, declared, value) {
  if (declared.valueRank === 1) {
    const items = value.map((each) => new ua.Variant({ dataType: "Int32", value: each }));
    return { dataType: "Variant", arrayType: "Array", value: items };
  }
  if (value.dataType) return value;
  if (typeof value !== "object") return { dataType: await ua.findBasicDataType(session, declared.dataType), value };
  return { dataType: "ExtensionObject", value: await session.constructExtensionObject(declared.dataType, value) };
}

const actions = {
  async connect({ as, url, identity, mode = "SignAndEncrypt", policy = "Basic256Sha256" }) {
    const client = ua.OPCUAClient.create({
      applicationUri: `urn:test:${identity}`,
      certificateFile: `${folder}/${identity}.pem`,
      privateKeyFile: `${folder}/${identity}.key`,
      clientCertificateManager: manager,
      securityMode: mode,
      securityPolicy: policy,
      connectionStrategy: { maxRetry: 0 },
      transportTimeout: 600000, // a session may lie idle for several tests
      requestedSessionTimeout: 600000,
      keepSessionAlive: true,
    });
    await client.connect(url);
    try {
      sessions[as] = { client, session: await client.createSession() };
    } catch (error) {
      await client.disconnect();
      throw error;
    }
    return sessions[as].session.authenticationToken.toString();
  },
  disconnect: ({ as }) => sessions[as].client.disconnect(),
  endpoints: async ({ as }) => (await sessions[as].client.getEndpoints()).map((each) => ua.MessageSecurityMode[each.securityMode]),
  async read({ names }, session) {
    const values = await session.read(names.map((name) => ({ nodeId: own(name), attributeId: ua.AttributeIds.Value })));
    return values.map((each) => plain(each.value));
  },
  async write({ values }, session) {
    const types = { boolean: "Boolean", number: "UInt16", string: "String" };
    const nodes = Object.entries(values).map(([name, given]) => {
      const { status = "Good", ...value } = typeof given === "object" ? given : { dataType: types[typeof given], value: given };
      return { nodeId: own(name), attributeId: ua.AttributeIds.Value, value: { value, statusCode: ua.StatusCodes[status] } };
    });
    return (await session.write(nodes)).map((each) => each.name);
  },
  browse: async ({ name }, session) => (await session.browse(own(name))).references.map((each) => each.browseName.name),
  async call({ name, given }, session) {
    const { inputArguments: declared, outputArguments: named } = await session.getArgumentDefinition(own(name));
    const inputArguments = [];
    for (const [index, each] of declared.entries()) inputArguments.push(await argument(session, each, given[index]));
    const done = await session.call({ objectId: own(name.replace(/\.\w+$/, "")), methodId: own(name), inputArguments });
    if (!done.statusCode.isGood()) throw new Error(done.statusCode.name);
    return Object.fromEntries(named.map((each, index) => [each.name, plain(done.outputArguments[index])]));
  },
  async subscribe({ node, fields }, session) {
    const subscription = await session.createSubscription2({ requestedPublishingInterval: 50, publishingEnabled: true });
    const item = await subscription.monitor(
      { nodeId: node, attributeId: ua.AttributeIds.EventNotifier },
      { filter: ua.constructEventFilter(fields), queueSize: 100 },
      ua.TimestampsToReturn.Both);
    item.on("changed", (values) => events.push({ node, session, values }));
  },
  async events() {
    for (const { session, values } of events) {
      for (const value of values) await ua.promoteOpaqueStructure(session, [{ value }]);
    }
    return events.map(({ node, values }) => [node, ...values.map(plain)]);
  },
};

(async () => {
  await manager.initialize();
  for await (const line of require("readline").createInterface({ input: process.stdin })) {
    const asked = JSON.parse(line);
    const answer = await Promise.resolve()
      .then(() => actions[asked.action](asked, sessions[asked.as]?.session))
      .then((value) => ({ value: value ?? null }), (error) => ({ error: error.message }));
    console.log(`=${JSON.stringify(answer)}`);
  }
  process.exit(0);
})();
