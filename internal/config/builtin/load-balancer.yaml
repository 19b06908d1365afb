# The speakers are on the host's network.
apiVersion: v1
kind: Namespace
metadata:
  name: metallb-system
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: controller, namespace: metallb-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: speaker, namespace: metallb-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "kairos-metallb:both"}
rules:
  - {apiGroups: [""], resources: [namespaces, nodes, services], verbs: [get, list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - apiGroups: [metallb.io]
    resources: [configurationstates, configurationstates/status, servicel2statuses, servicel2statuses/status]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "kairos-metallb:both"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kairos-metallb:both"}
subjects:
  - {kind: ServiceAccount, name: controller, namespace: metallb-system}
  - {kind: ServiceAccount, name: speaker, namespace: metallb-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: both, namespace: metallb-system}
rules:
  - {apiGroups: [""], resources: [configmaps, pods, secrets], verbs: [get, list, watch]}
  - {apiGroups: [metallb.io], resources: ["*"], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: both, namespace: metallb-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: both}
subjects:
  - {kind: ServiceAccount, name: controller, namespace: metallb-system}
  - {kind: ServiceAccount, name: speaker, namespace: metallb-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "kairos-metallb:controller"}
rules:
  - {apiGroups: [""], resources: [services/status], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "kairos-metallb:controller"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kairos-metallb:controller"}
subjects: [{kind: ServiceAccount, name: controller, namespace: metallb-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: controller, namespace: metallb-system}
rules:
  # It makes the speakers' key, which its Deployment owns.
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [apps], resources: [deployments], resourceNames: [controller], verbs: [get]}
  - {apiGroups: [metallb.io], resources: [ipaddresspools/status], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: controller, namespace: metallb-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: controller}
subjects: [{kind: ServiceAccount, name: controller, namespace: metallb-system}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: speaker, namespace: metallb-system}
data:
  excludel2.yaml: |
    announcedInterfacesToExclude: ["^(lo$|veth|cni|flannel|cali|tunl|lxc|cilium|kube-)"]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller, namespace: metallb-system}
spec:
  replicas: 1
  # Two at once could give one address to two Services.
  strategy: {type: Recreate}
  selector: {matchLabels: {app: metallb, component: controller}}
  template:
    metadata:
      labels: {app: metallb, component: controller}
    spec:
      serviceAccountName: controller
      priorityClassName: system-cluster-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]
      securityContext: {runAsNonRoot: true, runAsUser: 65534, runAsGroup: 65534}
      containers:
        - name: controller
          image: <controller>
          # The addresses have been checked already, and a webhook would be one more thing that must be up.
          args: [--namespace=metallb-system, --pod-name=$(POD_NAME), --deployment=controller, --ml-secret-name=memberlist, --webhook-mode=disabled, --port=0]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          readinessProbe: {httpGet: {path: /readyz, port: 17472}, timeoutSeconds: 5}
          resources: {requests: {cpu: 10m, memory: 48Mi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: speaker, namespace: metallb-system}
spec:
  selector: {matchLabels: {app: metallb, component: speaker}}
  template:
    metadata:
      labels: {app: metallb, component: speaker}
    spec:
      serviceAccountName: speaker
      hostNetwork: true
      priorityClassName: system-node-critical
      nodeSelector: {kubernetes.io/os: linux}
      tolerations: [{operator: Exists, effect: NoSchedule}]
      terminationGracePeriodSeconds: 5
      containers:
        - name: speaker
          image: <speaker>
          # kubeadm labels control planes as not for load balancers, and a small site has nothing else.
          args: [--namespace=metallb-system, --node-name=$(NODE_NAME), --pod-name=$(POD_NAME), --ignore-exclude-lb, --port=0,
            --ml-bindaddr=$(NODE_ADDRESS), "--ml-labels=app=metallb,component=speaker", --ml-secret-key-path=/etc/memberlist]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: NODE_ADDRESS, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          readinessProbe: {httpGet: {host: 127.0.0.1, path: /readyz, port: 17472}, timeoutSeconds: 5}
          # When the machine has moved, it must start again to hear the others at the new address.
          livenessProbe: {tcpSocket: {port: 7946}, initialDelaySeconds: 30, periodSeconds: 30, timeoutSeconds: 10}
          resources: {requests: {cpu: 10m, memory: 48Mi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL], add: [NET_RAW]}}
          volumeMounts:
            - {name: key, mountPath: /etc/memberlist, readOnly: true}
            - {name: settings, mountPath: /etc/metallb, readOnly: true}
      volumes:
        - {name: key, secret: {secretName: memberlist}}
        - {name: settings, configMap: {name: speaker}}
---
apiVersion: metallb.io/v1beta1
kind: IPAddressPool
metadata: {name: default, namespace: metallb-system}
spec:
  addresses: <addresses>
---
apiVersion: metallb.io/v1beta1
kind: L2Advertisement
metadata: {name: default, namespace: metallb-system}
spec: {}
