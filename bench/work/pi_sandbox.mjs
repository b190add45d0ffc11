// An extension that runs pi's commands in Anthropic's sandbox runtime, since pi has no sandbox of its own.
export default async function confineCommands(pi) {
  const { SandboxManager } = await import(process.env.SANDBOX_RUNTIME);
  await SandboxManager.initialize({
    network: { allowedDomains: [], deniedDomains: [] },
    filesystem: { denyRead: [], allowWrite: ['.'], denyWrite: [] },
  });
  pi.on('tool_call', async ({ toolName, input }) => {
    if (toolName === 'bash') input.command = await SandboxManager.wrapWithSandbox(input.command);
  });
  pi.on('session_shutdown', () => SandboxManager.reset());
}
